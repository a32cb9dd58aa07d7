"""Jobs that close an agent's loop."""
