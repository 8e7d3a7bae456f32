"""Everything that learns a low-level policy."""
