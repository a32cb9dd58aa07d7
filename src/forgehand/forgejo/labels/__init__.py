"""Labels and milestones."""
