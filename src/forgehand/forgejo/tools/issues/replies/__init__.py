"""Waiting for other people on an issue or a pull request."""
