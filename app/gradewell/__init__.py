"""Gradewell: a self-hosted LLM-as-judge grading service."""

__version__ = "0.1.0"
