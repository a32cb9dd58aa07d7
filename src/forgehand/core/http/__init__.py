"""Requests to an instance: connections, retries, redirects, and what the calls of a process share."""
