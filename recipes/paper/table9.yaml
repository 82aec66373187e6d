# Table 9: pre-training at 128 px, then 300 epochs of fine-tuning or of training from scratch.
base: paper/table4-vgg11-128
supervised: {epochs: 300}
