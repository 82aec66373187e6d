# Table 5: without NDA.
base: paper/table5
supervised: {views: {policy: none}, loss: {cutmix: 0}}
