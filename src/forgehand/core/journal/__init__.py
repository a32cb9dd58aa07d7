"""The record of every write: what it holds, where it is stored, and how a call adds to it."""
