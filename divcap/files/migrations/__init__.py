"""Turns what an earlier release stored into today's form. Only functions that open a file import these."""
