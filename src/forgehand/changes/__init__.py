"""The tools that list and undo what the journal holds."""
