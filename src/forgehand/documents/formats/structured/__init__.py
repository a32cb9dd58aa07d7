"""Files of JSON or XML that people see through a program: notebooks, HAR and draw.io."""
