"""Merges, conflicts, cherry-picks and reverts."""
