# The rows of the study on VGGish features. Three epochs of these clips are about as many steps of `modes` as
# its usual twelve epochs of Clotho's.
method: grid
rows:
  cgan: {recipe: paper}
  modes: {recipe: modes, gan.trainer.max_epochs: 3}
  best: {recipe: best}
