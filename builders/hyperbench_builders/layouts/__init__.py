"""The layouts in which people keep a hypergraph. `dispatch` tells them apart."""
