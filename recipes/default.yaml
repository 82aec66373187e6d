# VGG-11, for a GPU.
framing: {steps: 40, size: 48, bins_per_step: 1, find_subject: true}
encoder: {name: vgg11, scaling: density, stack: 8, grid: 3, whiten: 512, neuron: {decay: 0.1, surrogate: atan}}
method:
  name: simsiam
  hidden: 1024
  output: 1024
  bottleneck: 256
  one_way: true
  crops: {count: 6, side: 0.5, zoom: [0.25, 0.6], part: 0.4}
pretrain:
  epochs: 200
  min_steps: 5000
  batch_size: 128
  batch_grows: true
  optimizer: muon
  lr: 0.002
  muon_lr: 0.03
  predictor_lr: 0.002
  weight_decay: 0.05
  warmup: 0.05
  recalibrate: true
  views: {m: 3, n: 2, time_crop: 0.5, follow: true, adaptive: true, zoom: [0.7, 1.1], speed: [0.33, 3], drop: 0.6, noise: 0.1, polarity: true}
supervised:
  epochs: 100
  min_steps: 500
  batch_size: 64
  batch_grows: true
  optimizer: muon
  lr: 0.002
  muon_lr: 0.02
  weight_decay: 0.1
  warmup: 0.05
  recalibrate: true
  views:
    m: 1
    n: 1
    part: 0.5
    time_crop: 0.5
    adaptive: true
    zoom: [0.75, 1.25]
    aspect: 2
    shift: 0.15
    speed: [0.33, 3]
    drop: 0.88
    equalize: true
    contrast: 0.7
    noise: 0.1
    polarity: true
  loss: {cutmix: 0, smoothing: 0.1}
  gentle: 0.5
  spread: true
