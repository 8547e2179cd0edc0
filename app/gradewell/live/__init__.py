"""Grading and ranking while a caller waits."""
