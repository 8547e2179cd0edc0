"""Metrics, as the service loads, runs and sums them up."""
