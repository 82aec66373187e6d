# Table 4: VGG-11 at 128 px without NDA.
base: paper/table4-vgg11-plain
framing: {size: 128}
