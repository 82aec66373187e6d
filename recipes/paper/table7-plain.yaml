# Table 7: without NDA.
base: paper/table7
supervised: {views: {policy: none}, loss: {cutmix: 0}}
