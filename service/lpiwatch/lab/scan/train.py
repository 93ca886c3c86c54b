"""Training the scan-period CNN on simulated power histories."""

import dataclasses
from collections.abc import Callable, Sequence
from pathlib import Path

import torch
from numpy.random import Generator
from torch import Tensor

from lpiwatch.lab.export import export
from lpiwatch.lab.scan.examples import Example, Site, draw_example, draw_finishing_example
from lpiwatch.lab.scan.network import ScanNetwork
from lpiwatch.lab.trials import Progress, no_progress
from lpiwatch.scan.classifier import KIND, MODEL_FILE, Calibration
from lpiwatch.scan.evidence import FEATURES, ROWS, SUMMARY, evidence
from lpiwatch.scan.periods import BINS, UNKNOWN_OUTPUT
from lpiwatch.scan.repeats import Pattern
from lpiwatch.sim.keyed import generator

STEPS = 12_000
QUICK_STEPS = 800
BATCH = 32
FRESH = 5  # new examples a step: one costs as much to make as to learn from five times
LEARNING_RATE = 5e-3
FINISHING_RATE = 1.5e-3
WEIGHT_DECAY = 0.05


def train(
    out_dir: Path,
    *,
    seed: int = 0,
    quick: bool = False,
    periods_s: Sequence[float] = (10.0, 12.0, 15.0),
    beamwidth_deg: float | None = None,
    own_beamwidth_deg: float | None = None,
    own_period_s: float = 12.0,
    progress: Progress = no_progress,
) -> Path:
    """Write scan.onnx, with one label for each of `periods_s`, and return its path."""
    site = Site(tuple(sorted(periods_s)), beamwidth_deg, own_beamwidth_deg, own_period_s)
    steps = QUICK_STEPS if quick else STEPS
    torch.set_num_threads(1)
    torch.manual_seed(seed)
    pool = _Pool(site, draw_example, generator(seed, "scan training"), size=steps * 2 // 3)
    network = ScanNetwork(*pool.batch(slice(0, 500))[:2])
    with progress("Training the scan model", steps) as advance:
        _fit(network, pool, steps, LEARNING_RATE, advance)
    del pool
    return finish(network, site, steps, seed, out_dir, progress)


def finish(
    network: ScanNetwork, site: Site, steps: int, seed: int, out_dir: Path, progress: Progress
) -> Path:
    """After `steps` of training: train a fifth as long on finishing examples, calibrate, export."""
    torch.manual_seed(seed)
    pool = _Pool(site, draw_finishing_example, generator(seed, "scan finishing"), size=steps // 4)
    with progress("Finishing the scan model", steps // 5) as advance:
        _fit(network, pool, steps // 5, FINISHING_RATE, advance)

    held_out = _Pool(site, draw_finishing_example, generator(seed, "scan calibration"), steps // 6)
    temperature, loss = _fit_temperature(network, held_out)
    rows, summaries, _ = held_out.batch(slice(0, 16))
    calibration = Calibration(
        periods_s=list(site.periods_s), lobes=site.lobes().tolist(), temperature=temperature
    )
    recipe = {"seed": seed, "steps": steps, "held_out_loss": round(loss, 4)}
    export(
        network,
        {"rows": rows.numpy(), "summary": summaries.numpy()},
        out_dir / MODEL_FILE,
        kind=KIND,
        features=FEATURES,
        calibration=calibration.model_dump(),
        recipe=recipe | dataclasses.asdict(site),
    )
    return out_dir / MODEL_FILE


def _fit(
    network: ScanNetwork, pool: "_Pool", steps: int, rate: float, advance: Callable[[float], None]
) -> None:
    optimiser = torch.optim.AdamW(
        network.parameters(), rate, betas=(0.9, 0.98), weight_decay=WEIGHT_DECAY, fused=True
    )
    for step in range(steps):
        optimiser.param_groups[0]["lr"] = rate * min(step / 100, 1, 1.5 * (1 - step / steps))
        pool.renew(FRESH)
        rows, summaries, targets = pool.batch(torch.randint(pool.size, (BATCH,)))
        optimiser.zero_grad()
        _loss(network(rows, summaries), targets).backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0)
        optimiser.step()
        advance(1)


class _Pool:
    """The latest examples, so that memory does not grow with the length of training."""

    def __init__(
        self, site: Site, draw: Callable[[Generator, Site], Example], rng: Generator, size: int
    ) -> None:
        self.size, self._draw, self._drawn = size, draw, 0
        self._site, self._rng, self._pattern = site, rng, Pattern(site.lobes())
        self._rows = torch.empty(size, ROWS, BINS, dtype=torch.float16)
        self._summaries = torch.empty(size, SUMMARY)
        self._targets = torch.empty(size)
        self.renew(size)

    def renew(self, count: int) -> None:
        for _ in range(count):
            example = self._draw(self._rng, self._site)
            rows, summary = evidence(example.history, example.own_period_s, self._pattern)
            at = self._drawn % self.size
            self._rows[at], self._summaries[at] = torch.from_numpy(rows), torch.from_numpy(summary)
            self._targets[at] = example.target
            self._drawn += 1

    def batch(self, at: Tensor | slice) -> tuple[Tensor, Tensor, Tensor]:
        return self._rows[at].float(), self._summaries[at], self._targets[at]


def _loss(logits: Tensor, targets: Tensor) -> Tensor:
    """Cross-entropy, with a period shared between its two bins so that their mean gives it back."""
    shares = (1 - (torch.arange(UNKNOWN_OUTPUT + 1) - targets[:, None]).abs()).clamp(min=0)
    return torch.nn.functional.cross_entropy(logits, shares)


def _fit_temperature(network: ScanNetwork, pool: _Pool) -> tuple[float, float]:
    """Return the divisor of the logits that gives the least loss on `pool`, and that loss."""
    with torch.no_grad():
        batches = (pool.batch(slice(at, at + BATCH)) for at in range(0, pool.size, BATCH))
        outputs = [(network(rows, summaries), targets) for rows, summaries, targets in batches]
    logits, targets = map(torch.cat, zip(*outputs, strict=True))
    loss, temperature = min(
        (float(_loss(logits / (t / 100), targets)), t / 100) for t in range(70, 160, 2)
    )
    return temperature, loss
