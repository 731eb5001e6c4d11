"""Every comparison, with its size and its target."""

from dataclasses import dataclass, field
from typing import Any

from benchmarks.timing import Measured


@dataclass(frozen=True)
class Target:
    ratio: float | None = None  # at least
    seconds: float | None = None  # under this, beyond the baseline's if there is one
    megabytes: float | None = None

    def met_by(self, measured: Measured) -> bool:
        return (
            (not self.ratio or (measured.ratio or 0) >= self.ratio)
            and (not self.seconds or measured.ours - (measured.baseline or 0) < self.seconds)
            and (not self.megabytes or measured.peak_mb < self.megabytes)
        )


@dataclass(frozen=True)
class Case:
    function: str  # module.function, which names the case on the command line
    work: str
    baseline: str
    target: Target
    options: dict[str, Any] = field(default_factory=dict)
    per_step: bool = False  # whether the row shows `Measured.per_step`


@dataclass(frozen=True)
class Growth:
    function: str
    work: str
    size: int  # and ten times that
    unit: str
    options: dict[str, Any] = field(default_factory=dict)


CPU: dict[str, Any] = {"device": "cpu"}
GPU: dict[str, Any] = {"device": "cuda"}
SHORT_EPOCH = CPU | {"per_class": 26, "rounds": 7, "width": 64}
SMALL_BACKBONE = CPU | {"model": "resnet18.a1_in1k", "rounds": 3}
CLASSIFIER = {"kind": "classification", "methods": {"plain": "none"}}
STEPPED, STILL = {"schedule": "step", "warmup": 0}, {"crop_padding": 0, "flip": False}
SUBSET = {"input_size": 224, "sizes": 4, "sample": 1, "train": "finetune"}
TUNING = {"epochs": 5, "learning_rate": 1e-6}  # random weights would not bear more
SCREENING = {"each": (2000, 1000), "dim": 512, "rounds": 1}
SPIRALS = {"networks": 250, "epochs": 5, "rounds": 3}
TORCHVISION = "torchvision, `DataLoader`, eager float32"
TIMM, PLAIN, BARE = "timm, `DataLoader`", "a plain step", "a one-rule Snakefile"
COMPILED = "one run, compiled with CUDA graphs"

# fmt: off
TRAININGS: dict[str, dict[str, Any]] = {
    **{name: GPU | {"study": "mixup", "experiment": CLASSIFIER | {"model": model}} | more
       for name, model, more in (
           ("ResNet-18", "resnet18", {"recipe": STEPPED | {"epochs": 350}, "timed_epochs": 1}),
           ("LeNet-5", "lenet5",
            {"recipe": STILL | {"epochs": 100, "learning_rate": 0.03}, "timed_epochs": 5}),
           ("DenseNet", "densenet",
            {"recipe": STILL | {"epochs": 40, "learning_rate": 1e-3}, "per_class": 1000,
             "timed_epochs": 1}))},
    "the graph-signal network":
        GPU | {"study": "translations", "recipe": {"epochs": 50},
               "experiment": {"kind": "images", "widths": [64, 64, 128]}},
    **{name: GPU | {"study": "subsets", "experiment": SUBSET | {"model": model}, "recipe": TUNING,
                    "per_class": per_class, "timed_epochs": 1, "together": 4}
       for name, model, per_class in (("ResNet-50", "resnet50.a1_in1k", 1000),
                                      ("ViT-S/8", "vit_small_patch8_224.dino", 250))},
}

CASES = [
    Case("epoch.epoch", "ResNet-18, an epoch of 4 batches", TORCHVISION, Target(1.25), SHORT_EPOCH),
    Case("epoch.epoch", "the same in bfloat16, where the processor has it", TORCHVISION, Target(2),
         SHORT_EPOCH | {"precision": "bfloat16"}),
    Case("epoch.data_alone", "its data alone", "the whole epoch", Target(33.4),
         SHORT_EPOCH | {"rounds": 1}),
    *(Case("criteria.step", f"a step with {name}", PLAIN, Target(0.95),
           CPU | {"criterion": name, "width": 64, "rounds": 11})
      for name in ("Local Mixup", "sampled Local Mixup", "FIERCE")),
    Case("backbones.extraction", "ResNet-18 features of 200 images at 224 px", TIMM, Target(1),
         SMALL_BACKBONE | {"size": 224, "each": (13, 7)}),
    Case("backbones.finetuning", "fine-tuning it on one small subset at 64 px", TIMM, Target(),
         SMALL_BACKBONE | {"size": 64, "each": (128, 50), "epochs": 1}),
    Case("stacking.spirals", "one spiral network of 250, 5 epochs", "one at a time", Target(20),
         CPU | SPIRALS),
    *(Case("translations.step", f"a graph-signal step at {side} × {side}", "the dense formula",
           Target(ratio), {"side": side, "rounds": 15})
      for side, ratio in ((16, 3), (32, 6))),
    Case("heads.fitting", "45 heads on 50,000 × 2,048", "scikit-learn, same objective", Target(4),
         {"each": 5000, "dim": 2048, "rounds": 3}),
    Case("heads.screening", "45 heads on 20,000 × 512, and 1,002 subsets",
         "scikit-learn, head by head", Target(20), SCREENING | {"stacked": False}),
    Case("heads.screening", "the same", "scikit-learn, a product a subset", Target(),
         SCREENING | {"stacked": True, "rounds": 3}),
    Case("heads.many_classes", "19,900 heads on 6,000 × 2,048, fitted and screened",
         "scikit-learn's fit, from 300 heads", Target(15, megabytes=2000),
         {"classes": 200, "dim": 2048, "sampled_heads": 300, "rounds": 3}),
    *(Case("episodes.episodes", f"10,000 episodes, {shots}-shot", "one at a time", Target(10),
           {"shots": shots, "count": 10_000, "rounds": 5})
      for shots in (1, 5)),
    Case("planning.dry_run", "a dry run of the thesis", BARE, Target(0.5),
         {"preset": "thesis", "rounds": 3}),
    Case("planning.job_start", "the start of a cluster job", BARE, Target(seconds=1),
         {"preset": "thesis", "rounds": 5}),
    Case("planning.with_budget", "`plan --budget 700` on the thesis", "`plan`", Target(0.5),
         {"preset": "thesis", "hours": 700, "rounds": 3}),
    Case("planning.status", "`status` on the thesis, nine tenths done", "", Target(seconds=5),
         {"preset": "thesis", "rounds": 3}),
    Case("summaries.one_epoch", "tables, figures and report of a one-epoch experiment",
         "preparing and training it", Target(1.75), {"seeds": 3, "rounds": 3}),
    Case("demo.demo", "the demo", "", Target(seconds=480, megabytes=4000)),
    *(Case("runs.finished", f"GPU: a run of {name}", TORCHVISION, Target(ratio), TRAININGS[name])
      for name, ratio in (("ResNet-18", 10), ("LeNet-5", 20), ("DenseNet", 4))),
    Case("runs.finished", "GPU: a run of the graph-signal network", f"{TORCHVISION}, dense",
         Target(5), TRAININGS["the graph-signal network"]),
    *(Case("runs.finished", f"GPU: fine-tuning {name} on one subset", TIMM, Target(3),
           TRAININGS[name])
      for name in ("ResNet-50", "ViT-S/8")),
    *(Case("runs.finished", f"GPU: a step of {name}", COMPILED,
           Target(2 if name == "ResNet-18" else 1), options, per_step=True)
      for name, options in TRAININGS.items()),
    Case("backbones.extraction", "GPU: ResNet-50 features of 60,000 images", TIMM, Target(3),
         GPU | {"model": "resnet50.a1_in1k", "size": 224, "each": (5000, 1000), "rounds": 1}),
    Case("stacking.spirals", "GPU: one spiral network of 1,000, 5 epochs", "one at a time",
         Target(200), GPU | SPIRALS | {"networks": 1000, "rounds": 1}),
]

GROWTH = [
    Growth("growth.image_job", "preparing a folder", 5000, "images", {"rule": "prepare"}),
    Growth("growth.image_job", "caching features", 5000, "images", {"rule": "features"}),
    Growth("growth.heads", "screening 10 classes", 10_000, "samples", {"of": "samples"}),
    Growth("growth.heads", "screening, 30 samples a class", 20, "classes", {"of": "classes"}),
    Growth("growth.graph_layer", "a graph-signal layer, with a hub", 10_000, "vertices"),
    Growth("growth.planning", "a dry run", 1000, "runs"),
    Growth("growth.reporting", "tables, figures and report", 100, "runs"),
]
# fmt: on
