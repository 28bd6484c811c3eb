"""Project files to manifest. Imported only when the cache misses."""
