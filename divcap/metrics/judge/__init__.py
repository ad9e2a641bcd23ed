"""How well captions read. Nothing that generates or selects may use this, or it stops being a judge."""
