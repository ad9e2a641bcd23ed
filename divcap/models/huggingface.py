"""Hugging Face audio encoders."""
