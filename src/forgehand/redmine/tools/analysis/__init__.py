"""Reports over many issues."""
