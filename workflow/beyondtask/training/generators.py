"""Each use of chance has its own generator, so methods at one seed see the same batches."""

import numpy as np
import torch

ORDER, AUGMENTATION, CRITERION, DROPOUT, EVALUATION = range(5)


def mixed_seed(*numbers: int) -> int:
    return int(np.random.SeedSequence(numbers).generate_state(1)[0])


def own_generator(device: torch.device, *numbers: int) -> torch.Generator:
    return torch.Generator(device).manual_seed(mixed_seed(*numbers))


def global_generator(device: torch.device) -> torch.Generator:
    if device.type == "cuda":
        return torch.cuda.default_generators[device.index]
    return torch.default_generator
