# Table 6: without NDA.
base: paper/table6-vgg19
supervised: {views: {policy: none}, loss: {cutmix: 0}}
