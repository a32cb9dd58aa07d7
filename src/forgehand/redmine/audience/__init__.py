"""Who can read what on a Redmine, and who wrote it. The client asks here about each answer and each write."""
