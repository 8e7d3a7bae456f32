"""The steps of each flow, free of Prefect."""
