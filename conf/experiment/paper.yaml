# The paper's settings: merged splits, epochs over (clip, caption) pairs, and only sampled fakes.
data: {merge_splits: true, epoch_unit: pairs}
mle:
  model: {max_tokens: 30}
discriminator:
  model: {fakes: [sampled]}
gan:
  model:
    critic_learning_rate: 1.0e-4
    reward_options:
      naturalness: {fakes: [sampled]}
  checkpoints: {keep_epochs: [1, 3, 10, 20]}
