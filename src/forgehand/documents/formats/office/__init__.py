"""The files of word processors, spreadsheets and presentation programs."""
