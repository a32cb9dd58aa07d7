"""The tools that list statuses, trackers, users and fields."""
