seed: 0
decoding: null
metrics: null
method_version: 2
generator: run/gan/model
