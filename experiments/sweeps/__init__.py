"""The shipped sweep definitions, and running one on this machine."""
