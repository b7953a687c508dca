"""The experiments of the papers on discrete learning. Run `python -m experiments --help`."""
