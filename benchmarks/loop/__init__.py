"""Jobs that close the agent's loop."""
