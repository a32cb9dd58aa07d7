"""Spreadsheets. Each format fills a `Sheet` with cells at their positions, and `layout` writes it."""
