"""The MCP protocol. Nothing below this package imports the SDK."""
