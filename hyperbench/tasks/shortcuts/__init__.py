"""Scores that need no learning."""
