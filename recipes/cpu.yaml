# A wide, shallow encoder that pre-trains in 20 minutes on two cores.
base: default
framing: {steps: 16, size: 32, bins_per_step: 3}
encoder: {name: small, layers: 64p 128p 512, top: 256, stack: 8, grid: 4}
method:
  hidden: 256
  output: 256
  bottleneck: 64
  crops: {side: 0.375, part: 0.5, whole_share: 0.25}
pretrain: {epochs: null, minutes: 20, min_steps: 0}
supervised: {epochs: 20, weight_decay: 0.2}
