"""`serve --workers N`: a parent process, and N children that each run the whole service."""
