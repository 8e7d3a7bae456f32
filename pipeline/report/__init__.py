"""The HTML page about a version, and the films on it."""
