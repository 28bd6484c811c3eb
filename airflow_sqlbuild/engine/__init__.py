"""Compile one node, run one node, run a graph in threads."""
