"""The paper's CNN.

Its "kernel sizes" of 112, 14 and 7 can only be the sizes of its feature maps, since 64 x 7 x 7
is its 3136. The kernels, strides and batch normalisation that give those sizes are our choice.
"""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from lpiwatch.scan.paper import PERIODS_S


def paper_network() -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(1, 64, 2, stride=2, bias=False),  # 112 x 112
        nn.MaxPool2d(4),
        nn.BatchNorm2d(64),
        nn.ReLU(),
        nn.Conv2d(64, 128, 3, stride=2, padding=1, bias=False),  # 14 x 14
        nn.MaxPool2d(2),
        nn.BatchNorm2d(128),
        nn.ReLU(),
        nn.Conv2d(128, 64, 3, padding=1, bias=False),  # 7 x 7
        nn.BatchNorm2d(64),
        nn.ReLU(),
        nn.Flatten(),
        nn.Linear(3136, 512),
        nn.ReLU(),
        nn.Linear(512, len(PERIODS_S)),
    )


def patch_sets(images: NDArray[np.float32]) -> NDArray[np.int32]:
    """Return (n, 28, 28): bit p is set where a pooled square holds the 2 x 2 patch number p."""
    ink = images.astype(np.uint8)
    patches = (
        ink[:, ::2, ::2] | ink[:, ::2, 1::2] << 1 | ink[:, 1::2, ::2] << 2 | ink[:, 1::2, 1::2] << 3
    )
    bits = np.int32(1) << patches
    rows = np.bitwise_or.reduce([bits[:, n::4] for n in range(4)])
    return np.bitwise_or.reduce([rows[:, :, n::4] for n in range(4)])


def from_patch_sets(network: nn.Sequential, sets: Tensor) -> Tensor:
    """Return the network's output for the images behind `sets`, several times faster.

    A line drawing has only 16 different patches, so the first convolution and its pooling are
    worked out once for each set of patches, not once for each pixel.
    """
    distinct, which = torch.unique(sets, return_inverse=True)
    patches = (torch.arange(16)[:, None] >> torch.arange(4) & 1).float()
    responses = patches @ network[0].weight.flatten(1).T
    absent = (distinct[:, None] >> torch.arange(16) & 1) == 0
    pooled = responses.masked_fill(absent[:, :, None], -torch.inf).amax(1)
    return network[2:](nn.functional.embedding(which, pooled).permute(0, 3, 1, 2))
