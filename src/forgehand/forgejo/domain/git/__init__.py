"""Refs, commits, the git store and pushes."""
