"""Demonstrations from files. Every reader yields `Demo`s, and nothing that a file holds is unpickled or run."""
