"""A commit's files, and the commits that change them."""
