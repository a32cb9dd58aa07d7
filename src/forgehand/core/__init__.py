"""What every operation stands on: declaration, dispatch, replies, HTTP and settings."""
