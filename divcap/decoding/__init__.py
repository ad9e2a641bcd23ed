"""Searching for captions, through the decoder interface alone. Start at `methods.py`."""
