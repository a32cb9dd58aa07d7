"""Rules that protect branches and tags."""
