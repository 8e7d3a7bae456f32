"""The HTML page about a version, and the videos on it."""
