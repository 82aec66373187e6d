# Table 6: EventDrop in place of NDA, from random weights.
base: paper/table6-vgg19-plain
supervised: {views: {policy: eventdrop}}
