# The quick start: the `cpu` recipe, cut short.
base: cpu
# Cropped to their subject, the built-in shapes are easy even for an untrained network. Here it must learn to find them.
framing: {min_crop: 1}
pretrain: {epochs: 10, minutes: null, batch_size: 64, validations: 2}
