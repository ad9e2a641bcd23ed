# The `table` experiment on the frames that `python -m benchmarks.vggish` lays out. Only the epochs differ.
based_on: table
data: {input: frames, table: data/audioset-vggish/captions.csv}
mle:
  trainer: {max_epochs: 12}
  model: {encoder: {name: precomputed}}
discriminator:
  trainer: {max_epochs: 2}
semantic:
  trainer: {max_epochs: 5}
