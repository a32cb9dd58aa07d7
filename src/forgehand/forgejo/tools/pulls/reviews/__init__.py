"""Reviews of pull requests, and their inline comments."""
