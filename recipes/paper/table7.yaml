# Table 7: the Hessian is measured after 100, 200 and 300 epochs. This is the last; --epochs gives the others.
base: paper/table3-m1n2
supervised: {epochs: 300}
