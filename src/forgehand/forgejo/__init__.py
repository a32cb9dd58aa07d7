"""Operations on Forgejo and Gitea, one module per noun."""

# Named in the tool list, which is made before every module is loaded.
AREAS = [
    "attachments",
    "ci",
    "files",
    "git",
    "issues",
    "labels",
    "notifications",
    "people",
    "protection",
    "pulls",
    "releases",
    "repos",
    "time",
    "webhooks",
    "wiki",
]
