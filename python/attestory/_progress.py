"""Shows how long work is going, on a terminal or in a notebook."""

import sys

WIDTH = 40


def show(stage: str, done: int, total: int) -> None:
    """Writes over the last line that it showed. With no stage, it clears that."""
    if sys.stderr is None or not (sys.stderr.isatty() or "ipykernel" in sys.modules):
        return
    share = f" {min(done / total, 1):.0%}" if total else "…"
    line = f"{stage}{share}" if stage else ""
    print(f"\r{line:{WIDTH}}\r", end="", file=sys.stderr, flush=True)
