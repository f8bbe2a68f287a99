"""Entries, their checks, their ranking and the site."""
