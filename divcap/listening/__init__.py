"""From a sound, or from labels that stand in for one, to a `Hearing`. Start at `listener.py`."""
