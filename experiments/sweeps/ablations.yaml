# Each reward alone. DIVCAP_EXPERIMENT, DIVCAP_DATA_ROOT and DIVCAP_OUT choose the experiment, the data and the folder.
name: ablations
program: divcap
method: grid
metric: {name: val/coverage, goal: maximize}
parameters:
  recipe: {values: [naturalness_only, semantic_only, cider_only]}
command: ["${env}", "${program}", run, --trial, "${args}"]
