# Table 6: EventDrop in place of NDA, from random weights.
base: paper/table6-resnet34-plain
supervised: {views: {policy: eventdrop}}
