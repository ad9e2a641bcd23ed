seed: 0
decoding: null
metrics: null
generator: run/trials/sigma1.0-lambda1.0/gan/model
