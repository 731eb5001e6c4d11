# Real datasets, subsampled, with small networks, for two CPU cores.
name: laptop
compute: {threads: 1}

datasets:
  cifar10: {kind: cifar10, train_per_class: 800, test_per_class: 500}
  fashion_mnist: {kind: fashion_mnist, train_per_class: 1000}
  fashion_mnist_smaller: {kind: fashion_mnist, train_per_class: 400, test_per_class: 200}
  houston: {kind: houston}
  mnist: {kind: mnist, train_per_class: 250, test_per_class: 100}
  cifar100: {kind: cifar100, train_per_class: 80, test_per_class: 20}
  cifar_fs: {kind: cifar_fs, train_per_class: 80, test_per_class: 20}
  fc100: {kind: fc100, train_per_class: 80, test_per_class: 20}
  cifar10_larger: {kind: cifar10, train_per_class: 2000}
  webkb: {kind: webkb}
  webkb_geom_gcn: {kind: webkb_geom_gcn}

subsets:
  cifar10:
    dataset: cifar10
    reproduces: [table9, table10, table11, figure27, figure29, figure31, figure33, figure37]
    backbones: [resnet18.a1_in1k]
    input_size: 64
    hasse: [automobile, cat, dog, truck]
    train: [finetune, scratch]
    train_sizes: [4]
    sample: 24
    finetune: {epochs: 2, learning_rate: 3e-4}
    scratch: {width: 16, epochs: 10}

mixup:
  line: {kind: line, reproduces: [figure14, figure15]}
  spirals: {kind: spirals, reproduces: [figure16, figure17]}
  spirals_released: {kind: spirals, protocol: released, reproduces: [figure16, figure17]}
  lipschitz: {kind: lipschitz, reproduces: [figure18], dataset: cifar10}
  fashion_mnist:
    kind: classification
    reproduces: [table2, table3, table5, figure19]
    dataset: fashion_mnist
    model: lenet5
    seeds: 5
    recipe: {epochs: 15, learning_rate: 0.03, crop_padding: 0, flip: false}
    methods:
      plain: none
      Mixup: complete
      Local Mixup: {mix: exponential, alpha: [1e-4, 1e-3, 1e-2, 1e-1]}

fierce:
  houston:
    kind: unmixing
    reproduces: [table6, table7, figure22, figure23, figure24, figure26]
    dataset: houston
    validation_fraction: 0.2
    methods: &three
      cross-entropy: cross_entropy
      label smoothing: {criterion: label_smoothing, smoothing: 0.3}
      FIERCE: {criterion: fierce, sweep: {weight: [0.03, 0.3, 30]}}
  houston_released:
    {kind: unmixing, protocol: released, reproduces: [table6, table7], dataset: houston}
  angles:  # stands in for the ages
    kind: continuous
    reproduces: [table7, figure20, figure21, figure23, figure24]
    dataset: mnist
    rotate: 45
    width: 8
    recipe: {epochs: 30}
    methods:
      <<: *three
      label smoothing: {criterion: label_smoothing, smoothing: 0.05}
      FIERCE: &swept {criterion: fierce, weight: 0.3, sweep: {weight: [0.1, 1]}}
  cifar100:
    kind: classes
    reproduces: [figure25]
    dataset: cifar100
    width: 8
    recipe: {epochs: 12}
    methods: {<<: *three, label smoothing: label_smoothing, FIERCE: *swept}

translations:
  fourier: {kind: fourier, reproduces: [figure9]}
  grid:
    kind: images
    reproduces: [figure11, figure13]
    dataset: cifar10_larger
    sweep: {convention: push, crop_padding: 0, initial_temperature: 3, final_temperature: 0.3}
    retrain: [learned, random, shifts]
  grid_released:
    {kind: images, protocol: released, reproduces: [figure11], dataset: cifar10_larger}
  covariance: {kind: images, reproduces: [figure12], dataset: cifar10_larger, graph: covariance}
  webkb: {kind: nodes, dataset: webkb}
  webkb_geom_gcn: {kind: nodes, dataset: webkb_geom_gcn}

fewshot:
  cifar_fs: &table8
    <<: &small {width: 8, recipe: {epochs: 8}}
    kind: transfer
    reproduces: [table8]
    dataset: cifar_fs
    methods:
      cross-entropy: cross_entropy
      label smoothing: label_smoothing
      FIERCE: {criterion: fierce, weight: 0.3, sweep: {weight: [0.01, 0.1]}}
  cifar_fs_released:
    {<<: *small, kind: transfer, protocol: released, reproduces: [table8], dataset: cifar_fs}
  fc100: {<<: *table8, reproduces: [], dataset: fc100}
  pairs_cifar_fs: &table12
    <<: *small
    kind: pairs
    reproduces: [table12, figure41]
    dataset: cifar_fs
    input_size: 64
  pairs_fc100: {<<: *table12, dataset: fc100}

robustness:
  cifar10: {dataset: cifar10, items: predictors, subsets: cifar10}
  fashion_mnist: {dataset: fashion_mnist_smaller, known_outliers: cifar100, unseen_outliers: mnist}
