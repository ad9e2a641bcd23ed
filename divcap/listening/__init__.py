"""What is heard in a sound, or in labels that stand in for one, and what to say about it.

- One clip: `listener.py` gives its `Hearing`, and `sounds.py` decides which sounds a caption names.
- A recording's events: `spans.py` cuts it by level, `timeline.py` hears the spans, and `events.py` finishes
  the cues.
- A long recording as a whole: `summary.py`.
- Training without audio: `imitation.py`.
"""
