"""Runs studies: the stage pipeline, sweeps and reports."""
