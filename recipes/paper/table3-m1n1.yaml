# Table 3: the policy M1N1.
base: paper/table3-m1n2
supervised: {views: {m: 1, n: 1}}
