"""Dividing a hypergraph's nodes into balanced partitions."""
