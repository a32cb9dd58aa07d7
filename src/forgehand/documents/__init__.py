"""Turns a file into parts of text. It has no network or back-end code: back ends call `reader.read_document`.

The worker process imports this package, so this module imports nothing.
"""
