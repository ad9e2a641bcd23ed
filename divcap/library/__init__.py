"""A sound library: a catalog that is kept up to date, learns from corrections, and can be searched.

`updating.py` brings a catalog up to date, and `library.py` searches and corrects one.
"""
