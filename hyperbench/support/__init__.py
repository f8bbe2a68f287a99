"""The lowest layer: draws, files, settings and other plumbing."""
