"""`forgehand demo`."""
