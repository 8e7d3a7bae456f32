"""Methods side by side: methods by seeds, at an equal budget."""
