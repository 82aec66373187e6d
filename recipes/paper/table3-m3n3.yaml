# Table 3: the policy M3N3.
base: paper/table3-m1n2
supervised: {views: {m: 3, n: 3}}
