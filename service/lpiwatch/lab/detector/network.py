"""The LSTM that scores a candidate, and its fitting."""

import math
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor, nn

from lpiwatch.detection.features import CONTEXT_FEATURES, STEP_FEATURES
from lpiwatch.lab.detector.examples import RIGHT_PERIOD
from lpiwatch.lab.detector.shards import Examples

HIDDEN, WIDE = 40, 128
MEMBERS = 3
BATCH = 512
PEAK_LEARNING_RATE, WARM_UP = 4e-3, 0.08
WEIGHT_DECAY = 0.2
DROPOUT = 0.1
FIRST_SHARE = 0.2  # of the examples, in the first epoch
EASY_LOSS, EASY_SHARE = 0.05, 0.04  # most examples are easy, and a share of them stands for all
TAIL_EMPHASIS = 0.75
INPUT_NOISE = 0.08  # of each feature's spread: real signals never match a simulation exactly


class Member(nn.Module):
    """Reads the multiples of a period from the farthest to the first, and returns a logit."""

    def __init__(self, steps: Tensor, context: Tensor) -> None:
        super().__init__()
        self.register_buffer("step_mean", steps.mean((0, 1)))
        self.register_buffer("step_gain", 1 / (steps.std((0, 1)) + 0.1))
        self.register_buffer("context_mean", context.mean(0))
        self.register_buffer("context_gain", 1 / (context.std(0) + 0.1))
        self.read_step = nn.Linear(STEP_FEATURES, HIDDEN)
        self.read_context = nn.Sequential(nn.Linear(CONTEXT_FEATURES, WIDE), nn.SiLU())
        self.guide = nn.Linear(WIDE, HIDDEN)
        self.lstm = nn.LSTM(HIDDEN, HIDDEN)
        self.decide = nn.Sequential(
            nn.Linear(2 * HIDDEN + WIDE, WIDE),
            nn.SiLU(),
            nn.Dropout(DROPOUT),
            nn.Linear(WIDE, WIDE // 2),
            nn.SiLU(),
            nn.Linear(WIDE // 2, 1),
        )

    def forward(self, steps: Tensor, context: Tensor) -> Tensor:
        steps = (steps - self.step_mean) * self.step_gain
        context = (context - self.context_mean) * self.context_gain
        if self.training:
            context = context + INPUT_NOISE * torch.randn_like(context)
        described = self.read_context(context)
        inputs = self.read_step(steps).transpose(0, 1).flip(0) + self.guide(described)
        states, _ = self.lstm(nn.functional.silu(inputs))
        return self.decide(torch.cat([states[-1], states.mean(0), described], 1))[:, 0]


class Network(nn.Module):
    """The mean of several LSTMs: they agree on radars, and each has other false alarms."""

    def __init__(self, members: list[Member]) -> None:
        super().__init__()
        self.members = nn.ModuleList(members)

    def forward(self, steps: Tensor, context: Tensor) -> Tensor:
        return torch.stack([member(steps, context) for member in self.members]).mean(0)


def fit(
    examples: Examples,
    weights: np.ndarray,
    epochs: int,
    seed: int,
    advance: Callable[[float], None],
) -> Network:
    torch.manual_seed(seed)
    labels = (examples.truths == RIGHT_PERIOD).astype(np.float32)
    columns = [
        torch.from_numpy(each) for each in (examples.steps, examples.context, labels, weights)
    ]
    return Network([_fit_member(columns, epochs, advance) for _ in range(MEMBERS)]).eval()


def _fit_member(columns: list[Tensor], epochs: int, advance: Callable[[float], None]) -> Member:
    steps, context, labels, weights = columns
    some = slice(None, None, 1 + len(steps) // 50_000)
    member = Member(steps[some].float(), context[some])
    optimiser = torch.optim.AdamW(member.parameters(), weight_decay=WEIGHT_DECAY, fused=True)
    chances = torch.where(labels > 0, 1.0, FIRST_SHARE)
    for epoch in range(epochs):
        chosen = torch.nonzero((torch.rand_like(chances) < chances) & (weights > 0))[:, 0]
        batches = chosen[torch.randperm(len(chosen))].tensor_split(1 + len(chosen) // BATCH)
        for number, rows in enumerate(batches):
            done = (epoch + number / len(batches)) / epochs
            rate = min(0.02 + done / WARM_UP, (1 + math.cos(math.pi * done)) / 2)
            optimiser.param_groups[0]["lr"] = PEAK_LEARNING_RATE * rate
            losses = weights[rows] * _losses(
                member(steps[rows].float(), context[rows]), labels[rows]
            )
            optimiser.zero_grad()
            (losses / chances[rows]).mean().backward()
            nn.utils.clip_grad_norm_(member.parameters(), 1.0)
            optimiser.step()
            chances[rows] = (losses.detach() / EASY_LOSS).clamp(EASY_SHARE, 1)
        advance(1)
    return member


def _losses(logits: Tensor, labels: Tensor) -> Tensor:
    """Cross-entropy that grows faster for the worst false alarms, which set the threshold."""
    entropy = nn.functional.binary_cross_entropy_with_logits(logits, labels, reduction="none")
    return entropy * (1 + TAIL_EMPHASIS * entropy * (1 - labels))
