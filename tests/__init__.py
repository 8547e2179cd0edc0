"""A package, so that a stray `tests` in site-packages cannot take its place."""
