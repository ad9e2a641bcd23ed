# The three ways to get varied captions, trained on the merged splits. Add seeds with `divcap study --seeds`.
name: recipes
method: grid
settings:
  data.merge_splits: true
rows:
  cgan: {recipe: paper}
  trained: {recipe: modes}
  best: {recipe: best}
