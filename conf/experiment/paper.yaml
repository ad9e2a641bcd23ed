# The paper's settings: merged splits, epochs over (clip, caption) pairs, only sampled fakes, 30
# adversarial epochs at a constant rate, and a search that forbids nothing.
data: {merge_splits: true, epoch_unit: pairs}
mle:
  model: {max_tokens: 30}
discriminator:
  model: {fakes: [sampled]}
gan:
  trainer: {max_epochs: 30}
  model:
    sigma: 1.0 # The paper gives none.
    learning_rate: 1.0e-4
    critic_learning_rate: 1.0e-4
    schedule: constant
    temperature: 1.0
    frame_dropout: 0.0
    decoding: {block_repeats: false, distinct: false, skip_duplicates: false}
  checkpoints:
    keep_epochs: [1, 3, 10, 20]
    keep_collapsed: true # The paper takes the last epoch, whatever it is like.
