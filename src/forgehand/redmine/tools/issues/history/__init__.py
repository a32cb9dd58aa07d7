"""What has happened to an issue."""
