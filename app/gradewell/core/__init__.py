"""Rubrics, verdicts and errors. No I/O."""
