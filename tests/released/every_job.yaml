# Every kind of job, criterion, feed and network, at the smallest size that still exercises it.
# The records of 0.1.0 were made from this file, so add to a new one and leave this as it is.
name: every
compute: {device: cpu, threads: 1}

datasets:
  photos: {kind: images, source: photos, size: 8, test_fraction: 0.3}
  rows: {kind: table, source: rows.csv, label: kind}
  scene: {kind: generated_scene}
  graph: {kind: generated_graph}

subsets:
  photos:
    dataset: photos
    backbones: [&tiny {model: test_resnet.r160_in1k, weights: tiny.safetensors}, none]
    input_size: 16
    sizes: [3]
    train: [finetune, scratch]
    sample: 2
    finetune: {epochs: 2, batch_size: 16, crop_padding: 1}
    scratch: {<<: &short {epochs: 2, batch_size: 48, learning_rate: 0.003, crop_padding: 1}, width: 2}
  rows: {dataset: rows, sizes: [2], train: scratch, sample: 1, scratch: {epochs: 2, width: 2}}

mixup:
  line: {kind: line, steps: 20, seeds: 2, epsilons: [1]}
  spirals: {kind: spirals, noise: released, epsilons: [1], epochs: 1, seeds: 2}
  lipschitz: {kind: lipschitz, dataset: photos, per_class: 4}
  resnet:
    <<: &classify {kind: classification, dataset: photos, seeds: 1, recipe: *short}
    width: 2
    methods:
      plain: none
      Mixup: complete
      local: {mix: exponential, alpha: 0.1}
      nearest: {mix: knn, k: 5}
      sampled: {mix: complete, classes: same, pairing: sampled}
      features: {mix: exponential, alpha: 0.1, distance: features}
      AdaMixup: adamixup
  lenet: {<<: *classify, model: lenet5, methods: {plain: none},
          recipe: {<<: *short, schedule: step, decay_epochs: 1}}
  densenet: {<<: *classify, model: densenet, methods: {plain: none},
             recipe: {epochs: 1, batch_size: 64, learning_rate: 1e-4}}

fierce:
  scene:
    kind: unmixing
    dataset: scene
    seeds: 1
    recipe: {epochs: 2, batch_size: 300}
    methods:
      cross-entropy: cross_entropy
      smoothing: label_smoothing
      confidence: confidence_penalty
      FIERCE: {criterion: fierce, weight: 0.3}
  angles:
    <<: &coarse {dataset: photos, width: 2, seeds: 1, methods: {cross-entropy: cross_entropy}}
    kind: continuous
    rotate: 60
    recipe: {<<: *short, optimizer: sgd}
  groups: {<<: *coarse, kind: classes, groups: {a: [a, b, c], b: [d, e, f]}, recipe: *short}

translations:
  grid:
    <<: &pixels {kind: images, dataset: photos, side: 4, widths: [4], seeds: 1,
                 recipe: {<<: *short, optimizer: sgd}}
    sweep: {convention: push}
    retrain: [learned, random, shifts]
  covariance: {<<: *pixels, graph: covariance}
  graph: {kind: nodes, dataset: graph, splits: 1, widths: 4, recipe: {epochs: 4}}

fewshot:
  transfer:
    <<: &few {dataset: photos, width: 2, seeds: 1, episodes: 20, queries: 5,
              split: {base: [a, b, c], novel: [d, e, f]},
              recipe: {<<: *short, crop_area: 0.5, jitter: 0.4}}
    kind: transfer
    ways: 2
    methods: {cross-entropy: cross_entropy}
  pairs: {<<: *few, kind: pairs, backbone: *tiny, input_size: 16}
  own:
    {kind: pairs, dataset: photos, split: {base: [a, b, c], novel: [d, e, f]}, backbone: none,
     features: own.npz, episodes: 20, queries: 5}

robustness:
  photos:
    dataset: photos
    subsets: photos
    seeds: 1
    hidden: 8
    small: 4
    recipe: {epochs: 2, batch_size: 32}
    ensemble_sizes: [2]
    widths: [4]
    descent_samples: 64
    descent_epochs: 2
    wrong_shares: [0.4]
    copies: [2]
    exact_samples: 2
