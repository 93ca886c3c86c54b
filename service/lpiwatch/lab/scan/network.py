"""The CNN over the axis of trial periods."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from lpiwatch.scan.evidence import ROWS, SUMMARY
from lpiwatch.scan.periods import BINS, BINS_PER_OCTAVE

CHANNELS = 48
SHARED = 16  # channels that a period shows to its multiples, and to the whole axis
# A period's rivals are its multiples and fractions, which lie at fixed distances on a log axis.
RIVALS = (2.0, 3.0, 1.5)


class ScanNetwork(nn.Module):
    """Maps (batch, ROWS, BINS) and (batch, SUMMARY) to a logit per period, steady and unknown."""

    def __init__(self, rows: Tensor, summaries: Tensor) -> None:
        """The arguments are examples, from which the inputs' scales are taken."""
        super().__init__()
        self.register_buffer("row_mean", rows.mean((0, 2))[:, None])
        self.register_buffer("row_scale", 1 / (rows.std((0, 2))[:, None] + 0.01))
        self.register_buffer("summary_mean", summaries.mean(0))
        self.register_buffer("summary_scale", 1 / (summaries.std(0) + 0.01))
        self.describe = nn.Sequential(nn.Linear(SUMMARY, 64), nn.ReLU(), nn.Linear(64, CHANNELS))
        self.enter = nn.Conv2d(ROWS, CHANNELS, 1)
        self.blocks = nn.ModuleList(_Block(rivals) for rivals in ((), RIVALS, RIVALS[:2]))
        self.leave = nn.Conv2d(CHANNELS, 1, 1)
        self.prior = nn.Parameter(torch.zeros(BINS))
        self.verdict = nn.Sequential(nn.Linear(2 * CHANNELS, 64), nn.ReLU(), nn.Linear(64, 2))

    def forward(self, rows: Tensor, summary: Tensor) -> Tensor:
        context = self.describe((summary - self.summary_mean) * self.summary_scale)
        # One row of an image, channels last: the layout that CPUs convolve fastest.
        image = ((rows - self.row_mean) * self.row_scale)[:, :, None]
        image = image.contiguous(memory_format=torch.channels_last)
        hidden = functional.relu(self.enter(image) + context[:, :, None, None])
        for block in self.blocks:
            hidden = block(hidden, context)
        turning = self.leave(hidden).flatten(1).float() + self.prior
        neither = self.verdict(torch.cat([_highest(hidden), context], 1)).float()
        return torch.cat([2 * turning - math.log(BINS), 2 * neither], 1)


class _Block(nn.Module):
    """Lets each period see its neighbours, its rivals and the best of the whole axis."""

    def __init__(self, rivals: tuple[float, ...]) -> None:
        super().__init__()
        shifts = [round(BINS_PER_OCTAVE * math.log2(ratio)) for ratio in rivals]
        self.show = nn.Conv2d(CHANNELS, SHARED, (1, 3), padding=(0, 1))
        self.rivals = nn.ModuleList(
            nn.Conv2d(
                SHARED, SHARED, (1, 2), dilation=(1, 2 * shift), padding=(0, shift), bias=False
            )
            for shift in shifts
        )
        self.overall = nn.Linear(SHARED + CHANNELS, CHANNELS)
        self.mix = nn.Conv2d(CHANNELS + SHARED, CHANNELS, 1)
        self.out = nn.Conv2d(CHANNELS, CHANNELS, 1)
        nn.init.zeros_(self.out.weight)

    def forward(self, hidden: Tensor, context: Tensor) -> Tensor:
        seen = shown = functional.relu(self.show(hidden))
        for rival in self.rivals:
            seen = seen + rival(shown)
        overall = self.overall(torch.cat([_highest(shown), context], 1))[:, :, None, None]
        return hidden + self.out(functional.relu(self.mix(torch.cat([hidden, seen], 1)) + overall))


def _highest(image: Tensor) -> Tensor:
    return functional.max_pool2d(image, (1, BINS)).flatten(1)
