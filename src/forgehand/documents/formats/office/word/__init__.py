"""The files of Word."""
