"""Pretrained language models from the Hugging Face hub."""
