"""Searching for captions, through the decoder interface alone."""
