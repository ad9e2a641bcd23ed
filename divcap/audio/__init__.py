"""Sound files to waveforms, and waveforms to features."""
