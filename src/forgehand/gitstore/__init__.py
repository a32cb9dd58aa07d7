"""Bare git repositories in the snapshot, with git operations and text search on them. Independent of the forge."""
