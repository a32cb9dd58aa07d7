"""Signing in to an instance, for `forgehand login` and for the server's own sign-in page."""
