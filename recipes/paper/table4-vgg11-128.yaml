# Table 4: VGG-11 at 128 px with NDA.
base: paper
framing: {size: 128}
