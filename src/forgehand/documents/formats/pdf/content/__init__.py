"""What a page holds and shows: its characters, its shapes, and where they are."""
