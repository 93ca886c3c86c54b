"""Simulate, fit, export and calibrate the default detector."""

import shutil
from pathlib import Path

import torch

from lpiwatch.detection import features
from lpiwatch.detection.detector import MODEL_FILE, MODEL_KIND
from lpiwatch.lab.detector import network
from lpiwatch.lab.detector.calibrate import calibrate
from lpiwatch.lab.detector.examples import MISS_COSTS, WEIGHTS, training_set
from lpiwatch.lab.detector.radars import HELD_OUT_FAMILIES, TRAINED_FAMILIES
from lpiwatch.lab.export import export, replace_card
from lpiwatch.lab.trials import Progress, Trials, no_progress

SHARDS, SHARD_DWELLS, EPOCHS = (
    {
        "dwells": 28,
        "lookalikes": 14,
        "faint": 3,
        "extremes": 1,
        "slow waves": 2,
        "crowds": 2,
        "fast receivers": 5,
    },
    2000,
    12,
)
QUICK_SHARDS, QUICK_SHARD_DWELLS, QUICK_EPOCHS = dict.fromkeys(SHARDS, 1), 50, 3
PROCESSES = 2


def train(out_dir: Path, *, seed: int, quick: bool, progress: Progress = no_progress) -> Path:
    shards, dwells, epochs = (
        (QUICK_SHARDS, QUICK_SHARD_DWELLS, QUICK_EPOCHS)
        if quick
        else (SHARDS, SHARD_DWELLS, EPOCHS)
    )
    # Beside the result, which is replaced only by a whole, calibrated model.
    checkpoints = out_dir / f".detector-r{features.SETTINGS['revision']}"
    with Trials("detector training", seed, PROCESSES, progress) as trials:
        examples = training_set(trials, shards, dwells, checkpoints)
    torch.set_num_threads(1)  # the same sums on any machine
    with progress("fitting the detector", epochs * network.MEMBERS) as advance:
        fitted = network.fit(examples, epochs, seed, advance)
    unfinished = checkpoints / MODEL_FILE
    model = export(
        fitted,
        {name: examples[name][:256].astype("float32") for name in ("steps", "context")},
        unfinished,
        kind=MODEL_KIND,
        features=features.SETTINGS,
        calibration={},
        recipe={
            "seed": seed,
            "dwells": {kind: count * dwells for kind, count in shards.items()},
            "candidates": len(examples["labels"]),
            "radar_candidates": int(examples["labels"].sum()),
            "epochs": epochs,
            "hidden_units": network.HIDDEN,
            "members": network.MEMBERS,
            "weights": WEIGHTS,
            "miss_costs": MISS_COSTS,
            "families": TRAINED_FAMILIES,
            "held_out_families": HELD_OUT_FAMILIES,
            "torch": torch.__version__,
        },
    )
    with Trials("detector calibration", seed, PROCESSES, progress) as trials:
        calibration = calibrate(unfinished, trials, quick=quick).model_dump()
    replace_card(unfinished, model.card.model_copy(update={"calibration": calibration}))
    path = unfinished.replace(out_dir / MODEL_FILE)
    shutil.rmtree(checkpoints)
    return path
