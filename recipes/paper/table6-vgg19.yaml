# Table 6: a network without spikes, with NDA. The paper holds out a fifth of N-Cars for validation.
base: paper
data: {val_fraction: 0.2}
encoder: {name: vgg19}
