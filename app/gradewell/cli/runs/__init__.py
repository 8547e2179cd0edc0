"""Evaluation runs from a YAML file."""
