"""Issues, and what pull requests share with them: numbers, fields and comments."""
