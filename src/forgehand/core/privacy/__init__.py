"""Keeps private things from public places: what a caller has read, what a write carries, and what is held."""
