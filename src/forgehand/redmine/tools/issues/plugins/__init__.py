"""Checklists, story points and issue templates, which plugins add to issues."""
