"""Prompts, providers, verdict reading and the embedded runtime."""
