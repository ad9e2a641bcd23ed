# The generator of `set`, decoded by selecting five of 128 samples.
based_on: set
test:
  model:
    decoding: {method: select, diversity: 0.5, temperature: 0.8, sigma: 1.5, semantic_weight: 1.0}
