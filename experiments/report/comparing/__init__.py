"""What sets a report's systems apart, and systems that are only a file of predictions."""
