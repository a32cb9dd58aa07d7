"""PDF. PDFium provides the words. Other libraries only say where tables are, so they can lose no text."""
