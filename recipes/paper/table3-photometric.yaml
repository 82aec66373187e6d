# Table 3: colour jitter and blur in place of NDA.
base: paper/table3-m1n2
supervised: {views: {policy: photometric}, loss: {cutmix: 0}}
