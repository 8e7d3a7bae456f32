"""The commands that train nothing. Heavy imports wait until one needs them."""
