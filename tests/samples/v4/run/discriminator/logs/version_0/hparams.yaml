seed: 0
decoding: null
metrics: null
frame_masking: true
frame_dropout: 0.0
generator: run/mle/model
width: 4
fakes:
- sampled
- greedy
learning_rate: 0.001
schedule: constant
warmup_epochs: 0.0
weight_decay: 0.0
gradient_clip_val: 2.0
accumulate_grad_batches: 1
