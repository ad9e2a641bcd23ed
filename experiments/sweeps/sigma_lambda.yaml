# σ × λ. DIVCAP_EXPERIMENT, DIVCAP_DATA_ROOT and DIVCAP_OUT choose the experiment, the data and the folder.
name: sigma-lambda
program: divcap
method: grid
metric: {name: val/diverse_cider, goal: maximize}
parameters:
  sigma: {values: [0.5, 1.0, 2.0]}
  lambda: {values: [0.0, 0.5, 1.0]}
command: ["${env}", "${program}", run, --trial, "${args}"]
