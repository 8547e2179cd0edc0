"""Monitors: grading a sample of production traffic, and alerts on its grades."""
