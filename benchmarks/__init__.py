"""divcap timed beside a plain implementation of the same work."""
