"""The one exception that users are meant to read."""


class WurlError(ValueError):
    """Bad input or a failed check. The command line prints the message without a traceback."""
