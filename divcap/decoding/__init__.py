"""Searching for captions, through the decoder interface alone. Start at `generate` in `methods.py`."""
