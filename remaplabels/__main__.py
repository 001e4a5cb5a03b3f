import sys

from remaplabels.cli.main import main

if __name__ == "__main__":
    sys.exit(main(sys.argv[1:] or ["demo"]))
