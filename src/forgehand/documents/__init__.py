"""A file in, parts of text out. Knows no network and no back end."""
