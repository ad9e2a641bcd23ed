"""From those configs to trained and tested models. Start at pipeline.py."""
