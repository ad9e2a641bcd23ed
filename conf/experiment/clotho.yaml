# Clotho's audio with the frozen PANNs CNN10, and the splits apart. The stage configs are its settings.
data: {input: audio}
mle:
  model: {max_tokens: 30}
