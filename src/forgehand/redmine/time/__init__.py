"""Spent time."""
