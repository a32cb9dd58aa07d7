"""The documents, the readers and the measures of `benchmarks.business_pdfs`."""
