"""What wurl knows of an environment by its id."""

NAVIGATION = "wurl/Navigation-v0"
ROBOT = "wurl/Robot-v0"
