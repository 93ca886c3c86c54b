"""Recorded files: each format is parsed into a layout, which one reader plays."""
