"""Networks, their inputs, and frozen policies."""
