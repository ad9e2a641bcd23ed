# Your own sounds: pass --data.table=captions.csv and --data.audio=FOLDER.
data: {class_path: TableDataModule}
mle:
  model: {schedule: cosine, warmup_epochs: 1}
