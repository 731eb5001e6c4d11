# Every experiment at its published size, for a GPU cluster. `beyondtask plan` gives the price.
# `<name>_released` follows the author's code. The claims of `<name>` are judged under both.
name: thesis
compute: {device: cuda}

datasets:
  cifar10: {kind: cifar10}
  fashion_mnist: {kind: fashion_mnist}
  mnist: {kind: mnist}
  cifar100: {kind: cifar100}
  svhn: {kind: svhn}
  houston: {kind: houston}
  webkb: {kind: webkb}
  webkb_geom_gcn: {kind: webkb_geom_gcn}
  faces: {kind: imdb_wiki, test_images: 10000}  # add `source: imdb_crop.tar`; see the documentation
  cifar_fs: {kind: cifar_fs}
  fc100: {kind: fc100}
  cub: {kind: cub}
  cub_224: {kind: cub, size: 224}
  mini_imagenet: {kind: mini_imagenet}  # these two need a `source` too
  tiered_imagenet: {kind: tiered_imagenet}

subsets:
  cifar10:
    dataset: cifar10
    reproduces: [table9, table10, table11, figure27, figure29, figure30, figure31, figure32,
                 figure33, figure34, figure37, figure38]
    backbones: &both [resnet50.a1_in1k, vit_small_patch8_224.dino]
    sizes: [2, 3, 4, 5, 6, 7, 8]
    hasse: [automobile, cat, dog, truck]
    train: [finetune, scratch]
  fashion_mnist:
    dataset: fashion_mnist
    reproduces: [table11, figure27, figure35, figure39]
    backbones: *both
    sizes: [4]
    hasse: [Bag, Coat, Shirt, Trouser]
    train: [scratch]
  mnist:
    dataset: mnist
    reproduces: [table11, figure36, figure40]
    backbones: *both
    sizes: [4]
    train: [scratch]
    scratch: {flip: false}
  cub:
    dataset: cub_224
    reproduces: [table9]
    backbones: *both
    sizes: [60]
    sample: 300
    train: [finetune]
    finetune: {crop_padding: 16}

mixup:
  line: {kind: line, reproduces: [figure14, figure15]}
  spirals: &spirals {kind: spirals, reproduces: [figure16, figure17], seeds: 1000, stack: 250}
  spirals_released: {<<: *spirals, protocol: released}
  lipschitz: &lipschitz {kind: lipschitz, reproduces: [figure18], dataset: cifar10, seeds: 20}
  lipschitz_released: {<<: *lipschitz, protocol: released}

  # Table 2, with the α of Table 5.
  cifar10: &cifar
    kind: classification
    reproduces: [table2, table3]
    dataset: cifar10
    seeds: 100
    recipe: {epochs: 350, schedule: step, warmup: 0}
    methods: &three
      plain: none
      Mixup: complete
      Local Mixup: {mix: exponential, alpha: 3e-3}
  cifar10_released: {<<: *cifar, protocol: released, seeds: 10}
  cifar100: {<<: *cifar, reproduces: [table2], dataset: cifar100, seeds: 10}
  fashion_mnist: &fashion
    kind: classification
    reproduces: [table2, table5]
    dataset: fashion_mnist
    model: densenet
    seeds: 10
    recipe: {epochs: 40, learning_rate: 1e-3, schedule: step, decay: 0.9, decay_epochs: 10,
             warmup: 0, crop_padding: 0, flip: false}
    methods: {<<: *three, Local Mixup: {mix: exponential, alpha: [1e-4, 1e-3, 1e-1]}}
  fashion_mnist_released: {<<: *fashion, protocol: released}
  svhn:
    kind: classification
    reproduces: [table2]
    dataset: svhn
    model: lenet5
    seeds: 10
    recipe: &lenet {epochs: 100, learning_rate: 0.03, crop_padding: 0, flip: false}
    methods: {<<: *three, Local Mixup: {mix: exponential, alpha: 5e-2}}

  # Section 3.6, and beyond it. The first three methods share their runs with Table 2.
  cifar10_variants:
    <<: *cifar
    reproduces: [table4, table5]
    seeds: 10
    methods:
      <<: *three
      Local Mixup: {mix: exponential, alpha: [1e-3, 3e-3, 1e-2]}
      nearest neighbours: {mix: knn, k: [1, 5, 10]}
      intra-class: {mix: complete, classes: same, pairing: sampled}
      inter-class: {mix: complete, classes: different, pairing: sampled}
      sampled partners: {mix: exponential, alpha: 3e-3, pairing: sampled}
      feature distances: {mix: exponential, alpha: 0.1, distance: features}  # α not tuned
      not normalised: {mix: exponential, alpha: 3e-3, normalize: false}
      constant weight: {mix: constant, weight: 0.79}  # a typical weight at α = 3e-3

  cifar10_alphas: &alphas  # all of its runs are among those above
    <<: *cifar
    reproduces: [table5]
    seeds: 10
    methods: {Local Mixup: {mix: exponential, alpha: [1e-3, 3e-3, 1e-2]}}
  cifar10_alphas_released: {<<: *alphas, protocol: released, seeds: 5}

  # Section 3.5.3.
  adamixup_cifar10:
    <<: *cifar
    reproduces: []
    seeds: 5
    recipe: {epochs: 1400, schedule: step, decay_epochs: 400, warmup: 0}
    methods: {AdaMixup: adamixup, Local Mixup: {mix: exponential, alpha: 3e-3}}
  adamixup_mnist:
    kind: classification
    reproduces: [figure19]
    dataset: mnist
    model: lenet5
    seeds: 10
    recipe: *lenet
    methods: {<<: *three, AdaMixup: adamixup}

# The thesis gives no number of seeds for these, nor the values of its sweeps.
fierce:
  # Corrected, each method is judged at the value that validation chooses. Our λ is on another scale
  # than the author's, and its ranges reach past the best values that docs/results.md found.
  houston:
    <<: &houston
      kind: unmixing
      reproduces: [table6, table7, figure22, figure23, figure24, figure25, figure26]
      dataset: houston
      seeds: 10
    validation_fraction: 0.2
    methods:
      cross-entropy: cross_entropy
      label smoothing:
        {criterion: label_smoothing, smoothing: 0.3, sweep: {smoothing: [0.01, 0.03, 0.1, 0.2, 0.45]}}
      confidence penalty: {criterion: confidence_penalty, weight: [0.03, 0.1, 0.3, 1]}
      FIERCE:
        criterion: fierce
        sweep: {weight: [0.003, 0.01, 0.03, 0.1, 0.3, 3, 10, 30, 100], anchors: [10, 25, 50, 200, 400]}
      FIERCE as released:
        {criterion: fierce, similarity: dot, scale: 1, span: [0, 1], temperature: 1, floor: 1e-21,
         sweep: {weight: [0.001, 0.01, 0.1, 0.3, 3, 10]}}
  houston_released:
    <<: *houston
    protocol: released
    methods:
      cross-entropy: cross_entropy
      label smoothing: {criterion: label_smoothing, smoothing: 0.3}
      FIERCE: {criterion: fierce, sweep: {weight: 4, anchors: [10, 25, 50, 200, 400]}}
  ages:
    kind: continuous
    reproduces: [table7, figure20, figure21, figure23, figure24]
    dataset: faces
    validation_fraction: 0.1
    recipe: {epochs: 500}
    methods:
      cross-entropy: cross_entropy
      label smoothing: {criterion: label_smoothing, smoothing: 0.05}
      FIERCE: {criterion: fierce, weight: 0.3, sweep: {weight: [0.03, 3, 30]}}
      FIERCE as released:  # his anchors and scale, with an entropy that is not a constant
        {criterion: fierce, weight: 0.3, scale: 1, span: [0.5, 100.5], temperature: 1,
         sweep: {weight: [0.03, 0.1, 1], anchors: [10, 25, 75]}}
  ages_released:
    kind: continuous
    protocol: released
    reproduces: [table7, figure20, figure21, figure23, figure24]
    dataset: faces
    recipe: {epochs: 500}
    methods:
      cross-entropy: cross_entropy
      label smoothing: {criterion: label_smoothing, smoothing: 0.05}
      FIERCE: {criterion: fierce, sweep: {weight: [0.3, 1], anchors: [10, 25, 75]}}
  cifar10:
    kind: classes
    reproduces: [figure25]
    dataset: cifar10
    recipe: &long {epochs: 350, schedule: step, warmup: 0}

  # Beyond the thesis: the 100 classes, from the 20 superclasses.
  cifar100:
    kind: classes
    dataset: cifar100
    recipe: *long
    methods:
      cross-entropy: cross_entropy
      label smoothing: label_smoothing
      confidence penalty: {criterion: confidence_penalty, weight: 0.3}
      FIERCE: {criterion: fierce, weight: 0.3, sweep: {weight: [0.01, 0.1, 1, 3]}}

# The thesis gives no network, recipe, temperatures or number of seeds for these.
translations:
  fourier: {kind: fourier, reproduces: [figure9]}
  grid:
    <<: &pixels {kind: images, dataset: cifar10, widths: [64, 64, 128], recipe: {epochs: 50}, seeds: 5}
    reproduces: [figure11, figure13]
    sweep:
      convention: push
      crop_padding: 0
      initial_temperature: [1, 3, 10, 100, 300]
      final_temperature: [0.001, 0.01, 0.1, 0.3, 1]
    retrain: [learned, random, shifts]  # beyond the thesis
  covariance: {<<: *pixels, reproduces: [figure12], graph: covariance, sweep: {convention: push}}
  # Chapter 2 has no code, so these follow its text.
  grid_released:
    <<: *pixels
    protocol: released
    reproduces: [figure11, figure13]
    sweep: {initial_temperature: 3, final_temperature: 0.3}
    retrain: [learned, random]
  covariance_released: {<<: *pixels, protocol: released, reproduces: [figure12], graph: covariance}
  webkb: {kind: nodes, dataset: webkb, methods: [pull, push, one_fixed, all_fixed, gcn, mlp]}
  webkb_geom_gcn: {kind: nodes, dataset: webkb_geom_gcn}

fewshot:
  cifar_fs: &table8
    kind: transfer
    reproduces: [table8]
    dataset: cifar_fs
    seeds: 10
    recipe: *long
    methods: &criteria
      cross-entropy: cross_entropy
      label smoothing: label_smoothing
      FIERCE: {criterion: fierce, weight: 0.3, sweep: {weight: [0.001, 0.01, 0.1, 1, 3]}}
      FIERCE on unscaled cosines: &unscaled {criterion: fierce, weight: 1.5, scale: 1, temperature: 1}
  cub:
    <<: *table8
    dataset: cub
    recipe: &birds {<<: *long, crop_padding: 0, crop_area: 0.08, jitter: 0.4}
    methods: {<<: *criteria, FIERCE on unscaled cosines: {<<: *unscaled, weight: 2}}
  cifar_fs_released: &table8_released
    {kind: transfer, protocol: released, reproduces: [table8], dataset: cifar_fs, seeds: 10,
     recipe: *long}
  cub_released: {<<: *table8_released, dataset: cub, recipe: *birds}

  # The thesis uses the networks of Bendou et al. To do the same, give their `features`.
  pairs_cifar_fs: &table12
    kind: pairs
    reproduces: [table12]
    dataset: cifar_fs
    backbone: resnet50.a1_in1k
  pairs_fc100: {<<: *table12, dataset: fc100}
  pairs_mini_imagenet: &photographs
    <<: *table12
    reproduces: [table12, figure41]
    dataset: mini_imagenet
    recipe: {crop_padding: 0, crop_area: 0.08, jitter: 0.4}
  pairs_tiered_imagenet: {<<: *photographs, dataset: tiered_imagenet}

# Beyond the thesis.
robustness:
  cifar10: {dataset: cifar10, items: predictors, subsets: cifar10}
  fashion_mnist:
    dataset: fashion_mnist
    known_outliers: cifar100
    unseen_outliers: mnist
    seeds: 10
    hidden: 512
    exact_samples: 200
