#!/usr/bin/env python3
"""Show that the simulation of sources needs each rule that guards secrets.

    .ci/without_each_rule.py [SEEDS]

In a copy of the checkout, it makes each rule's function do nothing in turn, and runs the
simulation. It fails unless a secret then reaches the site.
"""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
COPY = ROOT / "target/without-each-rule"
LEAK = "the site has"

# Each rule, with the file and the function that enforce it.
RULES = {
    "A new type is asked about": ("write/guard/new_rows.rs", "types_with_secrets"),
    "New ids are asked about": ("write/guard/new_rows.rs", "reason_to_ask"),
    "Former data is asked about": ("write/guard/former_data.rs", "settle_former_data"),
    "A lost column is asked about": ("write/guard/other_columns.rs", "settle_blind_rows"),
    "Stale commits are reviewed": ("write/guard/review.rs", "review_side"),
    "A new column is asked about": ("write/guard/columns.rs", "check_new_columns"),
    "A publish hears from the remotes": ("sync/team.rs", "hear_from_remotes"),
}


def copy_checkout() -> None:
    listed = subprocess.check_output(["git", "ls-files", "-z"], cwd=ROOT, text=True)
    for name in filter(None, listed.split("\0")):
        (COPY / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, COPY / name)


def doing_nothing(source: str, function: str) -> str:
    start = rf"\bfn {function}\(.*?\{{\n"
    early_return = r"\g<0>if true { return Ok(Default::default()); }\n"
    changed, count = re.subn(start, early_return, source, flags=re.DOTALL)
    if count != 1:
        sys.exit(f"there is not exactly one function called {function}")
    return changed


def count_leaks(seeds: str) -> int:
    """Runs the simulation in the copy, and gives the number of seeds in which a secret got out."""
    command = ["cargo", "test", "-p", "attestory-repo", "--test", "repo", "no_change_in_a_source"]
    # In the checkout's build folder, Cargo would later reuse a build that lacks a rule.
    settings = {"SIMULATION_SEEDS": seeds, "CARGO_TARGET_DIR": str(COPY / "target")}
    ran = subprocess.run(
        command, cwd=COPY, env=os.environ | settings, capture_output=True, text=True, check=False
    )
    if "running 1 test" not in ran.stdout:
        sys.exit(ran.stderr)
    return ran.stdout.count(LEAK)


def main() -> None:
    seeds = sys.argv[1] if len(sys.argv) > 1 else "0..40"
    copy_checkout()
    unneeded = []
    for rule, (name, function) in RULES.items():
        path = COPY / "crates/repo/src" / name
        source = path.read_text(encoding="utf-8")
        path.write_text(doing_nothing(source, function), encoding="utf-8")
        leaks = count_leaks(seeds)
        path.write_text(source, encoding="utf-8")
        print(f"{rule}: without it, {leaks} of the seeds {seeds} leak", flush=True)
        unneeded += [] if leaks else [rule]
    if unneeded:
        sys.exit(f"the simulation passes without these rules: {unneeded}")


if __name__ == "__main__":
    main()
