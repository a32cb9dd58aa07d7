"""Measurements of speed, memory and size. Each module runs with `python -m` and prints Markdown."""
