"""Reads and applies patches as tools, people and models write them. What can be read in two ways is refused.

`git apply` and `git am` would not do. They move a hunk with little context to the file's end, drop the lines past a
wrong count, cut a message at `---`, and take a binary file from any object in the store that a patch names.
"""
