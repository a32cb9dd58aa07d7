"""What the library would lose in the files of Word."""
