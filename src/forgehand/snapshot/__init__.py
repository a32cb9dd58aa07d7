"""The cache on disk, the downloads that fill it, and the worker processes that read them."""
