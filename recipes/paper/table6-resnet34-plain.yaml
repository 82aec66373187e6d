# Table 6: without NDA.
base: paper/table6-resnet34
supervised: {views: {policy: none}, loss: {cutmix: 0}}
