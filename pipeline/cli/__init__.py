"""The command line: flags, config files, and results as text."""
