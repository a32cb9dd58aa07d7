"""Which files of a diff a reviewer reads first, and which get one line each."""
