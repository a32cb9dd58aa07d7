"""`catch_up`: who did what since a time, on every instance."""
