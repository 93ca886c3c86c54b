"""Simulate, fit, export and calibrate the default detector."""

import shutil
from pathlib import Path

import numpy as np
import torch

from lpiwatch.detection import features
from lpiwatch.detection.detector import MODEL_FILE, MODEL_KIND
from lpiwatch.lab.detector import network
from lpiwatch.lab.detector.calibrate import calibrate
from lpiwatch.lab.detector.examples import RIGHT_PERIOD
from lpiwatch.lab.detector.radars import HELD_OUT_FAMILIES, TRAINED_FAMILIES
from lpiwatch.lab.detector.recipe import EPOCHS, FALSE_RADAR_COST, KINDS, WRONG_PERIOD_COST, weights
from lpiwatch.lab.detector.shards import joined, simulate
from lpiwatch.lab.export import export, replace_card
from lpiwatch.lab.trials import Progress, Trials, no_progress

QUICK_DWELLS, QUICK_EPOCHS = 20, 3
PROCESSES = 2


def train(out_dir: Path, *, seed: int, quick: bool, progress: Progress = no_progress) -> Path:
    dwells = {name: QUICK_DWELLS if quick else kind.dwells for name, kind in KINDS.items()}
    epochs = QUICK_EPOCHS if quick else EPOCHS
    # Beside the result, which is replaced only by a whole, calibrated model.
    checkpoints = out_dir / f".detector-r{features.SETTINGS['revision']}"
    with Trials("detector training", seed, PROCESSES, progress) as trials:
        parts = [
            simulate(trials, n, kind.draw, dwells[n], checkpoints) for n, kind in KINDS.items()
        ]
    costs = np.concatenate(
        [weights(kind, part) for kind, part in zip(KINDS.values(), parts, strict=True)]
    )
    examples = joined(parts)
    del parts  # a gigabyte
    torch.set_num_threads(1)  # the same sums on any machine
    with progress("fitting the detector", epochs * network.MEMBERS) as advance:
        fitted = network.fit(examples, costs, epochs, seed, advance)
    unfinished = checkpoints / MODEL_FILE
    model = export(
        fitted,
        {"steps": examples.steps[-256:].astype(np.float32), "context": examples.context[-256:]},
        unfinished,
        kind=MODEL_KIND,
        features=features.SETTINGS,
        calibration={},
        recipe={
            "seed": seed,
            "dwells": dwells,
            "candidates": len(examples.truths),
            "radar_candidates": int(np.count_nonzero(examples.truths == RIGHT_PERIOD)),
            "epochs": epochs,
            "hidden_units": network.HIDDEN,
            "members": network.MEMBERS,
            "false_radar_cost": FALSE_RADAR_COST,
            "wrong_period_cost": WRONG_PERIOD_COST,
            "miss_costs": {name: kind.miss_cost for name, kind in KINDS.items()},
            "families": TRAINED_FAMILIES,
            "held_out_families": HELD_OUT_FAMILIES,
            "torch": torch.__version__,
        },
    )
    with Trials("detector calibration", seed, PROCESSES, progress) as trials:
        calibration = calibrate(model, trials, checkpoints, quick=quick).model_dump()
    replace_card(unfinished, model.card.model_copy(update={"calibration": calibration}))
    path = unfinished.replace(out_dir / MODEL_FILE)
    shutil.rmtree(checkpoints)
    return path
