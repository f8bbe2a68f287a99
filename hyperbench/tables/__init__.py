"""The one reader of people's tables."""
