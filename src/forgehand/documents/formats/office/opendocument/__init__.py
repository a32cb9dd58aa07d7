"""The OpenDocument formats."""
