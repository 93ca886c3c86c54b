"""Lets `python -m lpiwatch` stand in for the command."""

from lpiwatch.cli.main import main

if __name__ == "__main__":
    main()
