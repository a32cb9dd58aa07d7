"""Checks on commits, and Actions."""
