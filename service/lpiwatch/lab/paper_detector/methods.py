"""Every method of the comparison, made ready to score records in any process."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from lpiwatch.detection.paper import MODEL_FILE, MODEL_KIND
from lpiwatch.detection.paper_features import POOLED_LAGS
from lpiwatch.lab.paper_detector import baselines, records
from lpiwatch.lab.trials import Trials
from lpiwatch.onnx_model import Model, model_path
from lpiwatch.sim.phasor import Signal

PAPER = "PACF-LSTM"
WITHOUT_NEAR_LAGS = "PACF-LSTM, near lags hidden"
LSTM_MULTIPLY_ADDS = 4 * 32 * (POOLED_LAGS + 32) + 3 * 32 + 2 * 32  # gates, cell, two outputs
CNN_EPOCHS, CNN_RATE = 8, 2e-3


@dataclass(frozen=True)
class Method:
    name: str
    prepare: Callable[[Signal], np.ndarray]  # the statistic, or a network's input
    network: Path | None = None
    multiply_adds: int | None = None  # of the network
    level_doubt_db: float = 0.0  # the noise level is anywhere within this of what is assumed

    def decide(self, prepared: np.ndarray) -> np.ndarray:
        return _model(self.network)(prepared) if self.network else prepared

    def score(self, rng: np.random.Generator, some: Signal) -> np.ndarray:
        if self.level_doubt_db:
            gains_db = rng.uniform(-self.level_doubt_db, self.level_doubt_db, (len(some), 1))
            some = some * (10 ** (gains_db / 20)).astype(np.float32)
        return self.decide(self.prepare(some))


@cache
def _model(path: Path) -> Model:
    return Model(path, MODEL_KIND, {})


def ready_methods(trials: Trials, quick: bool, models_dir: Path | None) -> list[Method]:
    """Return the paper's network, and the methods that need no PyTorch."""
    visibility = _best_visibility(trials, 300 if quick else 2000)
    shipped = model_path(MODEL_FILE, models_dir)
    return [
        Method(PAPER, records.pacf_features, shipped, LSTM_MULTIPLY_ADDS),
        Method("spectral entropy", baselines.spectral_entropy),
        Method(f"visibility graph ({visibility.series})", visibility),
        Method("energy, level known", baselines.energy),
        Method("energy, level within 1 dB", baselines.energy, level_doubt_db=1.0),
    ]


def _best_visibility(trials: Trials, pairs: int) -> baselines.Visibility:
    """The paper does not say which series makes the graph, so take the best on training data."""
    outcomes = trials.run("paper: choosing the visibility graph", _degrees, pairs)
    lengths, degrees = (np.array(part) for part in zip(*outcomes, strict=True))

    def tried(number: int) -> tuple[float, baselines.Visibility]:
        noise, signal = degrees[:, number].T
        fitted = baselines.Visibility.fit(baselines.GRAPH_SERIES[number], lengths, noise)
        threshold = np.quantile(fitted.distance(noise, lengths), 0.9)
        return float(np.mean(fitted.distance(signal, lengths) > threshold)), fitted

    return max(map(tried, range(len(baselines.GRAPH_SERIES))), key=lambda pair: pair[0])[1]


def _degrees(rng: np.random.Generator) -> tuple[int, list[np.ndarray]]:
    pair = records.draw_pair(rng)
    return pair.shape[1], [baselines.graph_degrees(pair, name) for name in baselines.GRAPH_SERIES]


def trained_methods(trials: Trials, quick: bool, folder: Path) -> list[Method]:
    """Train the other networks on as many records as the paper's, and keep them in `folder`."""
    import torch

    from lpiwatch.lab.export import export
    from lpiwatch.lab.paper_detector import networks, train

    pairs, epochs = (1500, 3) if quick else (train.PAIRS, CNN_EPOCHS)
    outcomes = trials.run("paper: the baselines' training records", _inputs, pairs)
    builders = (networks.stft_cnn, networks.acf_cnn, None)
    methods = []
    for number, (name, build) in enumerate(zip(_INPUTS, builders, strict=True)):
        examples = np.concatenate([outcome[number] for outcome in outcomes])
        if build is None:
            network = train.train_lstm(examples, train.EPOCHS, trials)
            operations = LSTM_MULTIPLY_ADDS
        else:
            torch.set_num_threads(1)
            torch.manual_seed(trials.seed)
            network = build(examples)
            rates = CNN_RATE * np.cos(np.arange(epochs) / epochs * np.pi / 2) ** 2
            with trials.progress(f"paper: training {name}", epochs) as advance:
                networks.fit(network, examples, rates.tolist(), advance)
            operations = networks.multiply_adds(network, examples[0])
        path, inputs = folder / f"baseline{number}.onnx", {"features": examples[:64]}
        export(network, inputs, path, kind=MODEL_KIND, features={}, calibration={}, recipe={})
        methods.append(Method(name, _INPUTS[name], path, operations))
    return methods


def _pacf_without_near_lags(some: Signal) -> np.ndarray:
    return baselines.without_near_lags(records.pacf_features(some))


_INPUTS: dict[str, Callable[[Signal], np.ndarray]] = {
    "STFT-CNN": baselines.spectrogram_db,
    "ACF-1DCNN": baselines.acf_db,
    WITHOUT_NEAR_LAGS: _pacf_without_near_lags,
}


def _inputs(rng: np.random.Generator) -> list[np.ndarray]:
    pair = records.draw_pair(rng)
    return [prepare(pair) for prepare in _INPUTS.values()]
