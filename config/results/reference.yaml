# What two CPU cores can run: some experiments at the thesis's scale, and smaller versions of others.
# The numbers of seeds were fixed before any run, but for `superclasses` and `cifar_fs`, whose first
# seed was seen before two more were added. docs/results.md says where the data comes from. Without
# its `source`, each dataset but Jasper Ridge is downloaded from its authors.
name: reference
compute: {device: cpu, threads: 1}

datasets:
  cifar10: &cifar10 {kind: cifar10, source: cifar10}
  cifar10_smaller: {<<: *cifar10, train_per_class: 1000, test_per_class: 500}
  cifar100_smaller: &cifar100
    {kind: cifar100, source: cifar100/cifar100_png_subset.tar.gz, train_per_class: 80, test_per_class: 20}
  cifar_fs_smaller: {<<: *cifar100, kind: cifar_fs}
  fc100_smaller: {<<: *cifar100, kind: fc100}
  mnist: &mnist {kind: mnist, source: mnist}
  mnist_smaller: {<<: *mnist, train_per_class: 250, test_per_class: 100}
  fashion_mnist_smaller: {kind: fashion_mnist, source: fashion-mnist, train_per_class: 400, test_per_class: 200}
  webkb: {kind: webkb, source: webkb/linqs_webkb.tar.gz}
  jasper: {kind: scene, source: [hyperspectral/jasperRidge2_R198.mat, hyperspectral/Jasper_GT.mat]}

mixup:
  spirals: &spirals {kind: spirals, noise: released, reproduces: [figure16, figure17], seeds: 64}
  spirals_released: {<<: *spirals, protocol: released}
  lipschitz: &lipschitz {kind: lipschitz, reproduces: [figure18], dataset: cifar10, seeds: 20}
  lipschitz_released: {<<: *lipschitz, protocol: released}
  adamixup_mnist:
    kind: classification
    reproduces: [figure19]
    dataset: mnist
    model: lenet5
    seeds: 3
    recipe: {epochs: 100, learning_rate: 0.03, crop_padding: 0, flip: false}
    methods:
      plain: none
      Mixup: complete
      Local Mixup: {mix: exponential, alpha: 3e-3}
      AdaMixup: adamixup

translations:
  webkb: {kind: nodes, dataset: webkb, methods: [pull, push, one_fixed, all_fixed, gcn, mlp]}
  grid: &pixels
    {kind: images, reproduces: [figure11], dataset: cifar10, widths: [64, 64, 128], recipe: {epochs: 50}}
  covariance: {<<: *pixels, reproduces: [figure12], graph: covariance}

fierce:
  jasper:
    <<: &jasper {kind: unmixing, dataset: jasper, reproduces: [table6, table7]}
    seeds: 3
    validation_fraction: 0.2
    methods:
      cross-entropy: cross_entropy
      label smoothing: {criterion: label_smoothing, smoothing: 0.3, sweep: {smoothing: [0.03, 0.1, 0.2]}}
      FIERCE: {criterion: fierce, weight: [0.001, 0.03, 1, 30, 100]}
      FIERCE, his floor: {criterion: fierce, floor: 1e-21, weight: [0.001, 0.01, 0.1, 1, 3]}
  jasper_released: {<<: *jasper, protocol: released, seeds: 10}
  superclasses:
    <<: &floors
      seeds: 3
      width: 8
      recipe: {epochs: 20}
      methods:
        cross-entropy: cross_entropy
        label smoothing: label_smoothing
        FIERCE: {criterion: fierce, weight: [0.001, 0.01, 0.1, 1, 10]}
        FIERCE, his floor: {criterion: fierce, floor: 1e-21, weight: [0.0001, 0.001, 0.01, 0.1, 1]}
    kind: classes
    dataset: cifar100_smaller
    validation_fraction: 0.2

subsets:
  cifar10:
    dataset: cifar10
    reproduces: [figure27]
    backbones: [resnet50.a1_in1k]
    sizes: [2, 3, 4, 5, 6, 7, 8]
    hasse: [automobile, cat, dog, truck]
  trained:
    dataset: cifar10_smaller
    reproduces: [table9, table10, table11, figure29, figure31, figure33, figure37]
    backbones: [resnet18.a1_in1k]
    input_size: 64
    train: [finetune, scratch]
    train_sizes: [4]
    sample: 24
    finetune: {epochs: 2, learning_rate: 3e-4}
    scratch: {width: 16, epochs: 10}
  choice_cifar10: &choice
    dataset: cifar10_smaller
    input_size: 64
    sizes: [4]
    splits: 10
    scores: [separability, log_me, h_score, leep]
    train: scratch
    top: 3
    sample: 30
    model: lenet5
    scratch: &adam {optimizer: adamw, learning_rate: 2e-3, epochs: 15}
  choice_cifar100:
    <<: *choice
    dataset: cifar100_smaller
    sizes: [10]
    splits: 1
    scratch: {<<: *adam, epochs: 50}

fewshot:
  cifar_fs: {<<: *floors, kind: transfer, reproduces: [table8], dataset: cifar_fs_smaller}
  pairs_cifar_fs: &pairs
    {kind: pairs, reproduces: [table12], dataset: cifar_fs_smaller, input_size: 64, width: 8, recipe: {epochs: 8}}
  pairs_fc100: {<<: *pairs, dataset: fc100_smaller}

robustness:
  fashion_mnist: {dataset: fashion_mnist_smaller, known_outliers: cifar100_smaller, unseen_outliers: mnist_smaller}
  predictors: {dataset: cifar10_smaller, items: predictors, subsets: trained}
