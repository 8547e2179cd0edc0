"""Reports on many grades."""
