# The paper's whole adversarial schedule and its critics, on the generator of the tags experiment.
based_on: tags
data: {merge_splits: true}
discriminator:
  trainer: {max_epochs: 5}
  data: {epoch_unit: pairs}
  model: {fakes: [sampled]}
semantic:
  trainer: {max_epochs: 25}
  data: {epoch_unit: pairs}
gan:
  data: {epoch_unit: pairs}
  trainer: {max_epochs: 30}
  model:
    learning_rate: 1.0e-4
    critic_learning_rate: 1.0e-4
    schedule: constant
    temperature: 1.0
    frame_dropout: 0.0
    decoding: {block_repeats: false, distinct: false, skip_duplicates: false}
  checkpoints:
    keep_epochs: [1, 3, 10, 20]
    keep_collapsed: true # The paper takes the last epoch, whatever it is like.
