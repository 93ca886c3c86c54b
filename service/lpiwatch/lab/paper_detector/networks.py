"""The paper's network, the two that it is compared with, and their training."""

from collections.abc import Callable

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.utils.flop_counter import FlopCounterMode

from lpiwatch.detection.paper_features import POOLED_LAGS

HIDDEN_UNITS = 32
BATCH = 64


class Classifier(nn.Module):
    """Scales its input by the training set's mean and spread, and returns the logit of a signal.

    That ranks records as the paper's softmax does, and does not round to 1 in float32.
    """

    def __init__(self, body: nn.Module, width: int, examples: NDArray[np.float32]) -> None:
        super().__init__()
        self.mean, self.spread = float(examples.mean()), float(examples.std())
        self.body, self.classes = body, nn.Linear(width, 2)

    def forward(self, features: Tensor) -> Tensor:
        classes = self.classes(self.body((features - self.mean) / self.spread))
        return classes[:, 1] - classes[:, 0]

    def score(self, features: NDArray[np.float32]) -> NDArray[np.float32]:
        with torch.no_grad():
            return torch.cat([self(some) for some in torch.from_numpy(features).split(256)]).numpy()


class OneStep(nn.Module):
    """An LSTM that reads all 256 lags in one step: only that fits the paper's 37.2 K operations."""

    def __init__(self) -> None:
        super().__init__()
        self.lstm = nn.LSTM(POOLED_LAGS, HIDDEN_UNITS)

    def forward(self, features: Tensor) -> Tensor:
        return self.lstm(features.unsqueeze(0))[0][0]


def pacf_lstm(examples: NDArray[np.float32]) -> Classifier:
    return Classifier(OneStep(), HIDDEN_UNITS, examples)


def fit(
    network: Classifier,
    examples: NDArray[np.float32],
    rates: list[float],
    after_epoch: Callable[[float], None],
) -> None:
    """Train with Adam, one epoch at each of `rates`. Even examples are noise, odd ones signals."""
    features, labels = torch.from_numpy(examples), torch.arange(len(examples)) % 2.0
    optimiser = torch.optim.Adam(network.parameters(), fused=True)
    network.train()
    for rate in rates:
        optimiser.param_groups[0]["lr"] = rate
        for batch in torch.randperm(len(examples)).split(BATCH):
            # The same loss as the cross-entropy of the two-way softmax.
            loss = nn.functional.binary_cross_entropy_with_logits(
                network(features[batch]), labels[batch]
            )
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
        after_epoch(1)
    network.eval()


def stft_cnn(examples: NDArray[np.float32]) -> Classifier:
    layers: list[nn.Module] = []
    for before, after in ((1, 8), (8, 16), (16, 32)):
        layers += [nn.Conv2d(before, after, 3, padding=1), nn.MaxPool2d(2), nn.ReLU()]
    layers += [nn.Flatten(), nn.Linear(32 * examples[0].size // 8**2, 32), nn.ReLU()]
    return Classifier(nn.Sequential(*layers), 32, examples)


def acf_cnn(examples: NDArray[np.float32]) -> Classifier:
    layers: list[nn.Module] = []
    for before, after in ((1, 16), (16, 32), (32, 16)):
        layers += [nn.Conv1d(before, after, 7, padding=3), nn.MaxPool1d(2), nn.ReLU()]
    layers += [nn.Flatten(), nn.Linear(16 * examples[0].size // 8, 32), nn.ReLU()]
    return Classifier(nn.Sequential(*layers), 32, examples)


def multiply_adds(network: Classifier, example: NDArray[np.float32]) -> int:
    """Count them for one record, as the paper counts its operations."""
    with FlopCounterMode(display=False) as counter:
        network.score(example[None])
    return counter.get_total_flops() // 2
