"""An MCP server that lets AI agents work in Forgejo, Gitea and Redmine."""

__version__ = "0.3.0"
