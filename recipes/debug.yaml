# Ten steps of a tiny network, to check that everything is wired up.
base: cpu
framing: {steps: 2, size: 16, bins_per_step: 2, min_crop: 1}
encoder: {layers: 16p 32, scaling: per_frame, stack: 1, grid: 2, whiten: 0}
method: {hidden: 32, output: 32, bottleneck: 16}
pretrain: {epochs: 10, minutes: null, max_steps: 10, batch_size: 16}
supervised: {epochs: 10, min_steps: 0, max_steps: 10, batch_size: 16}
analysis: {hessian_clips: 4, hessian_steps: 5, noise_draws: 2, stress_clips: 4}
