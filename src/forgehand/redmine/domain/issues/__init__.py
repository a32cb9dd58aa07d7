"""Issues, their fields, and what a change does to others."""
