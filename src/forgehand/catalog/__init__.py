"""Reaches the operations that the tool list leaves out."""
