"""Training the paper's CNN as it says: plain SGD on its mixed-SNR windows."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch

from lpiwatch.lab.export import export
from lpiwatch.lab.paper_scan.network import from_patch_sets, paper_network, patch_sets
from lpiwatch.lab.paper_scan.windows import MIXED_SNRS_DB, Windows, paper_split
from lpiwatch.lab.trials import Progress, no_progress
from lpiwatch.scan.paper import FEATURES, KIND, PAPER_MODEL_FILE, WINDOW_S, image

BATCH = 32
LEARNING_RATE = 0.002
MOMENTUM = 0.9  # the paper gives neither this nor how long it trained
STEPS = 2000
QUICK_STEPS = 30


def train(
    out_dir: Path, *, seed: int = 0, quick: bool = False, progress: Progress = no_progress
) -> Path:
    steps = QUICK_STEPS if quick else STEPS
    windows = Windows.join([paper_split(seed, snr_db, WINDOW_S)[0] for snr_db in MIXED_SNRS_DB])
    with progress("Training the scan paper's CNN", steps) as advance:
        network = fit(windows, steps, seed, advance)
    export(
        network,
        {"image": image(windows.power[:4, None])},
        out_dir / PAPER_MODEL_FILE,
        kind=KIND,
        features=FEATURES,
        calibration={},
        recipe={"seed": seed, "steps": steps, "images": len(windows), "snrs_db": MIXED_SNRS_DB},
    )
    return out_dir / PAPER_MODEL_FILE


def fit(
    windows: Windows, steps: int, seed: int, advance: Callable[[float], None]
) -> torch.nn.Sequential:
    torch.set_num_threads(1)
    torch.manual_seed(seed)
    network = paper_network().to(memory_format=torch.channels_last)
    optimiser = torch.optim.SGD(network.parameters(), LEARNING_RATE, MOMENTUM, fused=True)
    order = np.resize(torch.randperm(len(windows)).numpy(), (steps, BATCH))
    for step, chosen in enumerate(order):
        # The last third winds down, or the result would depend on the last few batches.
        optimiser.param_groups[0]["lr"] = LEARNING_RATE * min(1, 3 * (1 - step / steps))
        batch = windows[chosen]
        optimiser.zero_grad()
        torch.nn.functional.cross_entropy(
            _logits(network, batch), torch.from_numpy(batch.classes)
        ).backward()
        optimiser.step()
        advance(1)
    return network.eval()


def predict(network: torch.nn.Sequential, windows: Windows) -> np.ndarray:
    with torch.no_grad():
        batches = (windows[at : at + BATCH] for at in range(0, len(windows), BATCH))
        return torch.cat([_logits(network, batch) for batch in batches]).argmax(1).numpy()


def _logits(network: torch.nn.Sequential, windows: Windows) -> torch.Tensor:
    return from_patch_sets(network, torch.from_numpy(patch_sets(image(windows.power))))
