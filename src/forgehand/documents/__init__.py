"""A file in, parts of text out. Knows no network and no back end, which call `reader.read_document`.

The worker process imports this package, so it imports nothing itself.
"""
