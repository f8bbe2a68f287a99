"""Readers that turn each raw source into a `hyperbench.building.source.Source`."""
