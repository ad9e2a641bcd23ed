"""The rewards of the adversarial stage."""
