"""Words, the vocabulary, and n-grams of token ids."""
