"""Users, organisations, teams and collaborators."""
