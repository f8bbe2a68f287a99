"""Datasets by name: the catalog, downloads and the cache."""
