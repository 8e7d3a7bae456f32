"""Prefect flows, the command line and local services."""

from typing import Any

Result = dict[str, Any]  # what a command returns, and prints with --json
