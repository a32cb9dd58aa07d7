"""Searches and replaces in a commit's files."""
