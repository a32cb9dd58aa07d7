"""Projects, with their versions, categories and members."""
