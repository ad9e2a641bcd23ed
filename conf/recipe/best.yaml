based_on: set
test:
  model:
    decoding: {method: select, diversity: 0.5}
