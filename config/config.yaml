# The demo: 8x8 digits, generated data and tiny networks. It shows the workflow, not the thesis.
name: demo
compute: {threads: 1}

datasets:
  digits: {kind: digits}
  scene: {kind: generated_scene}
  graph: {kind: generated_graph}

subsets:
  digits:
    dataset: digits
    reproduces: [table9, table10, table11, figure27, figure29, figure30, figure31, figure32,
                 figure33, figure34, figure35, figure36, figure37, figure38, figure39, figure40]
    backbones: [resnet18.a1_in1k, none]
    input_size: 32
    train: [finetune, scratch]
    train_sizes: [4]
    sample: 5
    finetune: {epochs: 2, crop_padding: 0, flip: false}
    scratch: {width: 8, epochs: 10, crop_padding: 0, flip: false}

mixup:
  line: {kind: line, reproduces: [figure14, figure15], steps: 1000, seeds: 4}
  spirals: {kind: spirals, reproduces: [figure16, figure17], noise: released, epsilons: [1, 2],
            epochs: 10, seeds: 4}
  lipschitz: {kind: lipschitz, reproduces: [figure18], dataset: digits, per_class: 20, seeds: 3}
  digits:
    kind: classification
    reproduces: [table2, table3, table4, table5, figure19]
    dataset: digits
    width: 4
    recipe: {epochs: 6, crop_padding: 0, flip: false}
    methods:
      plain: none
      Mixup: complete
      Local Mixup: {mix: exponential, alpha: [0.03, 0.3]}
      nearest neighbours: {mix: knn, k: 10}
      AdaMixup: adamixup

fierce:
  scene:
    kind: unmixing
    reproduces: [table6, table7, figure22, figure23, figure24, figure26]
    dataset: scene
    recipe: {epochs: 15, batch_size: 100, learning_rate: 1e-3}
    methods:
      cross-entropy: cross_entropy
      label smoothing: {criterion: label_smoothing, smoothing: 0.3}
      confidence penalty: confidence_penalty
      FIERCE: {criterion: fierce, weight: 0.3, sweep: {weight: 0.03, anchors: 10}}
  angles:
    kind: continuous
    reproduces: [table7, figure20, figure21, figure23]
    dataset: digits
    rotate: 60
    width: 4
    recipe: {epochs: 8, learning_rate: 1e-2}
  parity:
    kind: classes
    reproduces: [figure25]
    dataset: digits
    groups: {even: [0, 2, 4, 6, 8], odd: [1, 3, 5, 7, 9]}
    width: 4
    recipe: {epochs: 6, crop_padding: 0, flip: false}

translations:
  fourier: {kind: fourier, reproduces: [figure9]}
  grid:
    <<: &digits {kind: images, dataset: digits, side: 8, widths: [16, 16],
                 recipe: {epochs: 8, learning_rate: 1e-2, crop_padding: 1}}
    reproduces: [figure11, figure13]
    sweep: {convention: push, initial_temperature: 3, final_temperature: 0.3}
    retrain: [learned, random, shifts]
  covariance: {<<: *digits, reproduces: [figure12], graph: covariance}
  graph: {kind: nodes, dataset: graph, splits: 3, widths: 16, recipe: {epochs: 60}}

fewshot:
  digits:
    <<: &few {dataset: digits, width: 4, recipe: {epochs: 4, crop_padding: 0, flip: false}}
    kind: transfer
    reproduces: [table8]
    split: {base: [0, 1, 2, 3], validation: [4, 5, 6], novel: [7, 8, 9]}
    ways: 3
    methods:
      cross-entropy: cross_entropy
      label smoothing: label_smoothing
      FIERCE: {criterion: fierce, weight: 0.3, sweep: {weight: 1}}
  pairs:
    <<: *few
    kind: pairs
    reproduces: [table12, figure41]
    split: {base: [0, 1, 2, 3, 4], novel: [5, 6, 7, 8, 9]}
    input_size: 32
    share: 0.2

robustness:
  digits:
    dataset: digits
    subsets: digits
    seeds: 2
    hidden: 32
    recipe: {epochs: 4, learning_rate: 1e-2}
    widths: [4, 16, 64]
    descent_samples: 200
    descent_epochs: 60
    wrong_shares: [0, 0.6]
    copies: [1, 8, 64]
    exact_samples: 8
