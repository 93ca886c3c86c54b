"""From a trained PyTorch network to a checked ONNX file with its card."""

import hashlib
import io
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch

from lpiwatch.errors import LpiwatchError
from lpiwatch.onnx_model import CARD_KEY, Card, Model

TOLERANCE = 1e-3  # in logits; float32 rounding stays well below it


def export(
    network: torch.nn.Module,
    examples: Mapping[str, np.ndarray],
    path: Path,
    *,
    kind: str,
    features: dict[str, Any],
    calibration: dict[str, Any],
    recipe: dict[str, Any],
) -> Model:
    """Write `network`, and check it against PyTorch on `examples` (named inputs, batch first)."""
    network.eval()
    tensors = tuple(torch.from_numpy(example) for example in examples.values())
    graph = io.BytesIO()
    with warnings.catch_warnings(action="ignore"):  # the tracer's advice on LSTM batch sizes
        torch.onnx.export(
            network,
            tuple(tensor[:1] for tensor in tensors),
            graph,
            input_names=list(examples),
            output_names=["output"],
            dynamic_axes={name: {0: "batch"} for name in [*examples, "output"]},
            dynamo=False,
        )
    path.parent.mkdir(parents=True, exist_ok=True)
    version = hashlib.sha256(graph.getvalue()).hexdigest()[:12]
    card = Card(
        kind=kind, version=version, features=features, calibration=calibration, recipe=recipe
    )
    _save(onnx.load_from_string(graph.getvalue()), card, path)
    model = Model(path, kind, features)
    with torch.no_grad():
        difference = float(np.abs(model(*examples.values()) - network(*tensors).numpy()).max())
    if not difference <= TOLERANCE:
        path.unlink()
        raise LpiwatchError(f"{path}: the ONNX export differs from PyTorch by {difference:.2g}")
    return model


def replace_card(path: Path, card: Card) -> None:
    """Store `card` in an exported model, such as after calibrating it."""
    _save(onnx.load(path), card, path)


def _save(graph: onnx.ModelProto, card: Card, path: Path) -> None:
    onnx.helper.set_model_props(graph, {CARD_KEY: card.model_dump_json()})
    unfinished = path.with_suffix(".part")
    unfinished.write_bytes(graph.SerializeToString())
    unfinished.replace(path)
