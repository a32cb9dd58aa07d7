"""What issues and pull requests share."""
