"""The pages: rendered on the server, on the same services as the API."""
