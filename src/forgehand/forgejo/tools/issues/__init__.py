"""Issues, and the comments, reactions and dependencies that pull requests have too."""
