"""A repository's files: reading, writing and searching them."""
