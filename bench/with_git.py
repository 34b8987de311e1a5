"""The steps of the comparison in git, on the table as one CSV file in key order."""

import csv
from pathlib import Path

from measuring import Measure, empty_folder, measure, megabytes

SORT = "export LC_ALL=C; sort -t, -k1,1"
UPSERT = f'{SORT} -s -u "$0" works.csv >next && mv next works.csv && git commit -qam Edit'


def run_git(data: Path, edits: Path, work: Path) -> tuple[dict[str, Measure], list[float]]:
    """`edits` has one.csv and other.csv. Gives each step, and the size after v1, v2 and a gc."""
    empty_folder(work)

    def run(script: str, argument: str | Path = "sh") -> Measure:
        setup = f"cd '{work}'; export GIT_CONFIG_GLOBAL=/dev/null; "
        return measure("sh", "-ec", setup + script, argument)

    def snapshot(file: str) -> Measure:
        return run(f'{SORT} "$0" >works.csv; git add .; git commit -qm Snapshot', data / file)

    run("git init -qb main; git config user.name Bench; git config user.email bench@example.org")
    steps = {"import-v1": snapshot("v1.csv")}
    sizes = [megabytes(work / ".git")]
    steps["commit-snapshot"] = snapshot("v2.csv")
    sizes.append(megabytes(work / ".git"))
    run("rm -rf ../packed.git; cp -r .git ../packed.git; git -C ../packed.git gc -q")
    sizes.append(megabytes(work.parent / "packed.git"))

    with (edits / "one.csv").open(encoding="utf-8", newline="") as file:
        key = list(csv.reader(file))[1][0]
    steps["diff"] = run("git diff HEAD~")
    steps["export"] = run("git show HEAD:works.csv >../git-export.csv")
    steps["get"] = run('git grep -F "$0," HEAD', key)
    for step, rows in [("commit-delta", data / "d2.csv"), ("commit-one-row", edits / "one.csv")]:
        run(f"git switch -qc {step} main~")
        steps[step] = run(UPSERT, rows)
    run("git switch -qc other main~")
    run(UPSERT, edits / "other.csv")
    run("git switch -q main")
    # It stops at edits on neighbouring lines, which it takes for conflicts.
    steps["merge"] = run("git merge -q --no-edit other || git ls-files -u | grep -q works.csv")
    return steps, sizes
