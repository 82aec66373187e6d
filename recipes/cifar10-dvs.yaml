# CIFAR10-DVS, for a GPU. Each picture goes six times round its path, so one step of the network is one loop.
base: default
framing: {steps: 48, size: 64}
encoder: {stack: 8, grid: 4}
method: {crops: {side: 0.375, part: 0.33}}
supervised:
  epochs: 200
  views: {n: 2, part: 0.33}
  loss: {cutmix: 0.5}
