"""Durable execution. The only importer of dbos."""
