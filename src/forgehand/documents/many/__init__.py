"""Searches many files for one phrase."""
