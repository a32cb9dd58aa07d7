"""A commit's files in the snapshot, and the search in them. It knows no forge."""
