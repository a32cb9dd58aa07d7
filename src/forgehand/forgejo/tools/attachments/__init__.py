"""Attachments and release assets."""
