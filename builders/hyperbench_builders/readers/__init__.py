"""Containers and raw file formats."""
