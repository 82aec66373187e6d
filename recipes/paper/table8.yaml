# Table 8: the epoch is chosen on 15% of the training split.
base: paper/table3-m1n2
data: {val_fraction: 0.15}
