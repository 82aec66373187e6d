# Table 8: without NDA.
base: paper/table8
supervised: {views: {policy: none}, loss: {cutmix: 0}}
