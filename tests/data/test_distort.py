import pytest
import torch
from torchvision.transforms.v2 import functional

from beyondtask.data.feeding.distort import jitter, resized_crop


def seeded(device="cpu"):
    return torch.Generator(device).manual_seed(0)


def test_crops_lie_inside_the_image_and_cover_their_range_of_areas(device):
    ramp = (torch.arange(64, device=device) + 0.5) / 64
    coordinates = torch.stack(torch.meshgrid(ramp, ramp, indexing="ij")).expand(500, -1, -1, -1)
    crops = resized_crop(coordinates, 0.2, seeded(device))
    sides = 2 * (crops[:, :, 48, 48] - crops[:, :, 16, 16])
    centres = crops[:, :, 31:33, 31:33].mean((2, 3))
    assert ((centres - 0.5).abs() + sides / 2).max() <= 0.5 + 1e-4
    assert [area.item() for area in sides.prod(1).aminmax()] == pytest.approx([0.2, 1], abs=0.03)
    assert (sides[:, 0] / sides[:, 1]).log().abs().max().item() == pytest.approx(0.288, abs=0.01)


@pytest.mark.parametrize("channels", [1, 3])
def test_jitter_is_torchvisions_for_each_sample(channels):
    images = torch.rand(5, channels, 6, 6, generator=torch.Generator().manual_seed(1))
    factors = 0.6 + 0.8 * torch.rand(3, 5, generator=seeded())
    for image, found, own in zip(images, jitter(images, 0.4, seeded()), factors.T, strict=True):
        for name, factor in zip(("brightness", "contrast", "saturation"), own, strict=True):
            image = getattr(functional, f"adjust_{name}")(image, factor.item())
        torch.testing.assert_close(found, image, atol=1e-3, rtol=0)
