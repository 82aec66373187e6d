# Table 5: the small network on N-MNIST with NDA.
base: paper
framing: {size: 34}
encoder: {name: nmnist}
