"""Model-labelled captions, and the training of the two networks that learn from them."""
