"""The LSTM that scores a candidate, and its fitting."""

import logging
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor, nn

from lpiwatch.detection.features import CONTEXT_FEATURES, STEP_FEATURES

log = logging.getLogger(__name__)

HIDDEN = 64
BATCH = 512
PEAK_LEARNING_RATE = 4e-3
WEIGHT_DECAY = 0.05
DROPOUT = 0.1
INPUT_NOISE = 0.05  # of each feature's spread: real signals never match a simulation exactly


class Network(nn.Module):
    """Reads the multiples of a period from the farthest to the first, and returns a logit."""

    def __init__(self, steps: Tensor, context: Tensor) -> None:
        super().__init__()
        self.register_buffer("step_mean", steps.mean((0, 1)))
        self.register_buffer("step_gain", 1 / (steps.std((0, 1)) + 0.1))
        self.register_buffer("context_mean", context.mean(0))
        self.register_buffer("context_gain", 1 / (context.std(0) + 0.1))
        self.read_step = nn.Linear(STEP_FEATURES, HIDDEN)
        self.read_context = nn.Sequential(
            nn.Linear(CONTEXT_FEATURES, 2 * HIDDEN), nn.SiLU(), nn.Linear(2 * HIDDEN, HIDDEN)
        )
        self.lstm = nn.LSTM(HIDDEN, HIDDEN)
        self.decide = nn.Sequential(
            nn.Dropout(DROPOUT),
            nn.Linear(3 * HIDDEN, 2 * HIDDEN),
            nn.SiLU(),
            nn.Dropout(DROPOUT),
            nn.Linear(2 * HIDDEN, 1),
        )

    def forward(self, steps: Tensor, context: Tensor) -> Tensor:
        steps = (steps - self.step_mean) * self.step_gain
        context = (context - self.context_mean) * self.context_gain
        if self.training:
            context = context + INPUT_NOISE * torch.randn_like(context)
        described = self.read_context(context)
        inputs = nn.functional.silu(self.read_step(steps).transpose(0, 1).flip(0) + described)
        states, _ = self.lstm(inputs)
        summary = torch.cat([states[-1], states.mean(0), nn.functional.silu(described)], 1)
        return self.decide(summary)[:, 0]


def fit(
    examples: dict[str, np.ndarray], epochs: int, seed: int, advance: Callable[[float], None]
) -> Network:
    torch.manual_seed(seed)
    steps, context, labels, weights = (
        torch.from_numpy(examples[name]) for name in ("steps", "context", "labels", "weights")
    )
    network = Network(steps[:50_000].float(), context)
    batches = max(1, len(labels) // BATCH)
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=WEIGHT_DECAY, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimiser, PEAK_LEARNING_RATE, total_steps=epochs * batches, pct_start=0.15
    )
    for epoch in range(epochs):
        total = 0.0
        for rows in torch.randperm(len(labels)).tensor_split(batches):
            loss = nn.functional.binary_cross_entropy_with_logits(
                network(steps[rows].float(), context[rows]), labels[rows], weights[rows]
            )
            optimiser.zero_grad()
            loss.backward()
            nn.utils.clip_grad_norm_(network.parameters(), 1.0)
            optimiser.step()
            schedule.step()
            total += loss.item() / batches
        log.info("detector epoch %d of %d: loss %.4f", epoch + 1, epochs, total)
        advance(1)
    return network.eval()
