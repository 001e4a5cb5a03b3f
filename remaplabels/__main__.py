import sys

from remaplabels.cli.main import main

if __name__ == "__main__":
    sys.exit(main() if sys.argv[1:] else main(["demo"]))
