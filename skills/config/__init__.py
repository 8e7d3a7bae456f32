"""Options, and how they resolve into the config of a run. Imports no torch."""
