"""The ``crfkit`` command."""

import sys

from . import _native


def main() -> None:
    sys.exit(_native.run_command(sys.argv))


if __name__ == "__main__":
    main()
