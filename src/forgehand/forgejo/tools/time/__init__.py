"""Time spent on issues."""
