"""Custom fields, which issues, time entries, versions, projects and users can all have."""
