# A network that SynSense's Speck can hold.
base: cpu
framing: {steps: 8, size: 32, bins_per_step: 3, find_subject: false}
encoder:
  layers: 32p 64p 64p 64
  top: null
  scaling: counts
  stack: 1
  grid: 4
  neuron: {kind: speck}
# The chip counts raw events over its whole sensor, so the views leave their density nearly as it is.
pretrain: {minutes: 5, views: {speed: [1, 1], drop: 0.5, noise: 0}}
supervised:
  gentle: 0.1
  views: {zoom: [0.7, 1.05], aspect: 1, shift: 0, speed: [1, 1], drop: 0, contrast: 0, noise: 0}
