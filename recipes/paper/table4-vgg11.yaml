# Table 4: VGG-11 at 48 px with NDA.
base: paper
