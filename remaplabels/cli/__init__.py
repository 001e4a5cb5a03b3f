"""The command line: argument parsing and printing only. Each command imports what it needs, to start fast."""
