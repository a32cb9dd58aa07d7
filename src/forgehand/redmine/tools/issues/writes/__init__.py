"""Creating and changing issues."""
