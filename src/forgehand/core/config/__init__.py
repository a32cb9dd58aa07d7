"""The operator's settings: instances, how to reach them, and the allow-list."""
