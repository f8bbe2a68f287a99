"""The steps that turn any builder's output into an archive."""
