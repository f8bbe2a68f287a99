"""What several sources do with what they have read."""
