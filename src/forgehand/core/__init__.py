"""What every operation builds on: declaration, dispatch, replies, HTTP and settings."""
