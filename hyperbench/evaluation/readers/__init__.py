"""From a file, or an object in memory, to a submission that fits its task."""
