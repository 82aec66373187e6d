# Table 4: ResNet-19 without NDA.
base: paper/table3-m1n2
supervised: {views: {policy: none}, loss: {cutmix: 0}}
