"""Private: what a check asks and what it concludes. Nothing here does I/O."""
