"""Reads and applies patches as tools, people and models write them. An ambiguous patch is refused.

`git apply` and `git am` are not suitable. They move a hunk with little context to the file's end, drop the lines past a
wrong count, cut a message at `---`, and take a binary file from any object in the store that a patch names.
"""
