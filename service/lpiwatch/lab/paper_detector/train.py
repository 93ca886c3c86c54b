"""Train the PACF-LSTM by the paper's Tables 2 and 3, and calibrate it on white noise."""

from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray

from lpiwatch.detection.calibration import Calibration, SizedTail
from lpiwatch.detection.paper import MODEL_FILE, MODEL_KIND
from lpiwatch.detection.paper_features import SETTINGS
from lpiwatch.detection.tail import Tail
from lpiwatch.lab.export import export
from lpiwatch.lab.paper_detector import records
from lpiwatch.lab.paper_detector.networks import BATCH, HIDDEN_UNITS, Classifier, fit, pacf_lstm
from lpiwatch.lab.trials import Progress, Trials, no_progress
from lpiwatch.sim.radar_draws import PAPER_RATE_HZ

PAIRS, EPOCHS = 30_000, 30
LEARNING_RATE, DECAY = 1e-4, 0.97
WINDOW_SAMPLES = (256, 320, 400, 512, 1024, 2048, 5000, 10_000, 20_000)
CALIBRATION_SAMPLES = 400_000_000  # for each length of window
_PIECE = 200_000


def train(out_dir: Path, *, seed: int, quick: bool, progress: Progress = no_progress) -> Path:
    pairs, epochs = (1000, 10) if quick else (PAIRS, EPOCHS)
    trials = Trials("train", seed, progress=progress)
    examples = np.concatenate(trials.run("paper detector: examples", records.pair_features, pairs))
    network = train_lstm(examples, epochs, trials)

    pieces = CALIBRATION_SAMPLES // _PIECE // (50 if quick else 1)
    noise, tails = Trials("calibrate", seed, progress=progress), []
    for length in WINDOW_SAMPLES:
        label = f"paper detector: noise in windows of {length}"
        scores = np.concatenate(noise.run(label, _noise_scores, pieces, network, length))
        tails.append(SizedTail(rate_hz=PAPER_RATE_HZ, samples=length, tail=Tail.fit(scores)))
    recipe = {
        "command": f"lpiwatch train paper-detector --seed {seed}" + " --quick" * quick,
        "examples": len(examples),
        "epochs": epochs,
        "batch": BATCH,
        "learning_rate": LEARNING_RATE,
        "decay_per_epoch": DECAY,
        "hidden_units": HIDDEN_UNITS,
    }
    export(
        network,
        {"pacf_db": examples[:512]},
        out_dir / MODEL_FILE,
        kind=MODEL_KIND,
        features=SETTINGS,
        calibration=Calibration(tails=tails).model_dump(),
        recipe=recipe,
    )
    return out_dir / MODEL_FILE


def train_lstm(examples: NDArray[np.float32], epochs: int, trials: Trials) -> Classifier:
    torch.set_num_threads(1)  # the same sums in the same order on any machine
    torch.manual_seed(trials.seed)
    network = pacf_lstm(examples)
    with trials.progress("paper detector: epochs", epochs) as advance:
        fit(network, examples, [LEARNING_RATE * DECAY**epoch for epoch in range(epochs)], advance)
    return network


def _noise_scores(rng: np.random.Generator, network: Classifier, length: int) -> np.ndarray:
    windows = records.draw_noise(rng, _PIECE // length * length).reshape(-1, length)
    return network.score(records.pacf_features(windows))
