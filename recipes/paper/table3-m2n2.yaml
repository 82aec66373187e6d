# Table 3: the policy M2N2.
base: paper/table3-m1n2
supervised: {views: {m: 2, n: 2}}
