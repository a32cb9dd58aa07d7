"""Plugins that many teams run. Each may be absent, and the API does not list them."""
