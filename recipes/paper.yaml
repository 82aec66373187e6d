# The NDA paper's method with nothing added. Every choice is spelt out, so that no default can drift into it.
data: {val_fraction: 0}
framing: {steps: 10, size: 48, by: count, bins_per_step: 1}
encoder:
  name: vgg11
  scaling: counts
  grid: 1
  neuron: {decay: 0.25, threshold: 0.5, surrogate: rect}
method: {name: simsiam, hidden: 2048, output: 2048, bottleneck: 512, one_way: false}
pretrain:
  epochs: 600
  batch_size: 256
  optimizer: adam
  lr: 0.001
  weight_decay: 0.0001
  views: {policy: nda, m: 3, n: 2}
supervised:
  epochs: 200
  batch_size: 256
  optimizer: adam
  lr: 0.001
  weight_decay: 0.0001
  validations: 200
  views: {policy: nda, m: 1, n: 2}
  loss: {cutmix: 1}
