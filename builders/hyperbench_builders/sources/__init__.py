"""A module for each source."""
