"""Prefect flows, the command line and local services."""
