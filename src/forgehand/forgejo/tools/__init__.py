"""The forge's operations, in a folder or module for each area. Areas do not import one another."""
