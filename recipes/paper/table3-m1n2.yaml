# Tables 3 and 4: ResNet-19 with NDA.
base: paper
encoder: {name: resnet19}
