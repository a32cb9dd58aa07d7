"""Puts what a page shows in reading order. It knows places only, and nothing of PDF."""
