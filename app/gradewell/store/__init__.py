"""Tables and queries: all the SQL."""
