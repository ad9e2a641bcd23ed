seed: 0
decoding: null
metrics: null
generator: run/mle/model
