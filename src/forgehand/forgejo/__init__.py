"""The Forgejo and Gitea back end. Each folder or module in `tools/` is an area."""
