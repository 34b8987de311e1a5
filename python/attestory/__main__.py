"""The `attestory` command."""

import signal
import sys

from . import _native


def main() -> None:
    # The command is safe to kill at any moment, and Python's own handler would wait for it to end.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    sys.exit(_native.command(["attestory", *sys.argv[1:]]))


if __name__ == "__main__":
    main()
