# Table 9: 100 epochs of fine-tuning.
base: paper/table9
supervised: {epochs: 100}
