"""``python -m remaplabels`` runs a command, or the demo if it is given none."""

import sys

from remaplabels.cli.main import main

if __name__ == "__main__":
    if sys.argv[1:]:
        sys.exit(main())
    sys.exit(main(["demo"]))
