"""Any Gymnasium environment, in one process or several."""
