# A small encoder for keypoints and boxes on a CPU. It sees the whole sensor, in one step of 8 frames.
base: cpu
framing: {steps: 8, size: [80, 64], bins_per_step: 1, window_ms: 100, find_subject: false}
encoder: {layers: 32p 64p 64, top: null, stack: 8}
method:
  crops: {count: 4, side: 0.3, zoom: [0.25, 0.4], part: 1, whole_share: 0.125}
pretrain: {minutes: 5, batch_size: 64}
