"""Private: one request from start to end. `exchange` is where to start reading."""
