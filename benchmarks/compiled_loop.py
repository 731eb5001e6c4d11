"""The strongest baseline on a GPU: one run, written for speed with PyTorch's own tools.

The data stays on the GPU and is augmented once per epoch. The model runs in bfloat16 and
channels-last under `torch.compile(mode="reduce-overhead")`, with a fused optimizer.
"""

from collections.abc import Callable
from copy import deepcopy

import torch
from torch import Tensor, nn

from benchmarks.loaders import Pictures
from benchmarks.usual import Usual
from beyondtask.data.feeding.augment import augment
from beyondtask.training.devices import Precision
from beyondtask.training.optimisation import learning_rate

WARM_UP_STEPS = 5  # compilation and CUDA graph capture take the first three
EVALUATION_BATCH_SIZE = 256


class CompiledLoop:
    """Trains a copy of the model of `eager`, with the same samples, loss and recipe."""

    def __init__(
        self,
        eager: Usual,
        held_out: Pictures,
        preprocess: nn.Module,
        resize: Callable[[Tensor], Tensor] = lambda images: images,
    ) -> None:
        """`resize` is applied to the images once, and `preprocess` to each augmented batch."""
        self.recipe, self.device, self._loss = eager.recipe, eager.device, eager.loss
        self.model = nn.Sequential(preprocess, deepcopy(eager.model))
        self.model.to(self.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self._is_training, is_cuda = eager.model.training, self.device.type == "cuda"
        self._autocast = Precision(self.device, "bfloat16" if is_cuda else "float32")
        self._compiled_loss = torch.compile(
            self._compute_loss, mode="reduce-overhead", dynamic=False, disable=not is_cuda
        )
        self._images, self._test_images = (
            resize(torch.from_numpy(dataset.pixels).to(self.device).permute(0, 3, 1, 2) / 255)
            for dataset in (eager.pictures, held_out)
        )
        self._labels = torch.from_numpy(eager.pictures.labels).to(self.device).long()
        self._before_step = eager.before_step
        self._generator = torch.Generator(self.device).manual_seed(0)
        self.step, self.total_steps, self.steps_per_epoch = 0, eager.steps, len(eager.batches)
        self._optimizer = self._build_optimizer()

    def warm_up(self) -> None:
        """Compile the step and capture its CUDA graphs, then restore the initial state."""
        initial_state = deepcopy(self.model.state_dict())
        self.train_epoch(WARM_UP_STEPS)
        self.evaluate()
        self.model.load_state_dict(initial_state)
        self.step, self._optimizer = 0, self._build_optimizer()

    def train_epoch(self, max_steps: int | None = None) -> float:
        """Return the mean loss."""
        recipe, step_count = self.recipe, min(self.steps_per_epoch, max_steps or self.total_steps)
        order = torch.randperm(len(self._labels), generator=self._generator, device=self.device)
        order = order[: step_count * recipe.batch_size]
        images = augment(self._images[order], recipe.crop_padding, recipe.flip, self._generator)
        images = images.contiguous(memory_format=torch.channels_last)
        loss_sum = torch.zeros((), device=self.device)
        self.model.train(self._is_training)
        batches = (tensor.split(recipe.batch_size) for tensor in (images, self._labels[order]))
        for batch in zip(*batches, strict=True):
            self._optimizer.param_groups[0]["lr"] = learning_rate(
                recipe, self.step, self.total_steps
            )
            self._optimizer.zero_grad()
            self._before_step(self.model[1], self.step)
            torch.compiler.cudagraph_mark_step_begin()
            with self._autocast():
                loss = self._compiled_loss(*batch)
            loss.backward()
            self._optimizer.step()
            loss_sum += loss.detach()
            self.step += 1
        return loss_sum.item() / step_count

    @torch.no_grad()
    def evaluate(self) -> Tensor:
        self.model.eval()
        with self._autocast():
            batches = self._test_images.split(EVALUATION_BATCH_SIZE)
            return torch.cat([self.model(images) for images in batches]).cpu()

    def _compute_loss(self, images: Tensor, labels: Tensor) -> Tensor:
        return self._loss(self.model(images), labels)

    def _build_optimizer(self) -> torch.optim.Optimizer:
        parameters, recipe = self.model.parameters(), self.recipe
        if recipe.optimizer == "sgd":
            return torch.optim.SGD(
                parameters, momentum=recipe.momentum, weight_decay=recipe.weight_decay, fused=True
            )
        return torch.optim.AdamW(parameters, weight_decay=recipe.weight_decay, fused=True)
