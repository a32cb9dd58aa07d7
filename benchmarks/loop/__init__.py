"""The jobs that close the loop of an agent's work."""
