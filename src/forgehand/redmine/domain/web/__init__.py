"""What Redmine tells only on its web pages."""
