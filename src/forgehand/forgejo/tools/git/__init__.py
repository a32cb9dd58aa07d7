"""Branches, tags, commits and diffs."""
