"""Atomic writes, what a command may replace, downloads and format versions."""
