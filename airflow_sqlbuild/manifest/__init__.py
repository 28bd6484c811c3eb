"""Plain data: nodes, the on-disk cache, the graph and selection."""
