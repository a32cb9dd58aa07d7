"""Bare git repositories in the snapshot, and what git and a text search can tell from them. Knows no forge."""
