"""Operations on Redmine, one module per noun."""

# Named in the tool list, which is made before every module is loaded.
AREAS = ["analysis", "attachments", "issues", "lookups", "projects", "time", "wiki"]
