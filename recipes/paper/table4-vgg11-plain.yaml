# Table 4: VGG-11 at 48 px without NDA.
base: paper
supervised: {views: {policy: none}, loss: {cutmix: 0}}
