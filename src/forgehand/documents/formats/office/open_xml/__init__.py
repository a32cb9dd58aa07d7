"""DOCX and PPTX, read from their parsed XML."""
