"""The one loader of models: an ONNX graph that carries its own card."""

import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ValidationError

from lpiwatch.errors import BadInput

# Read once, at import: the switch in the API comes too late.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import onnxruntime

SHIPPED_MODELS = Path(__file__).parent / "models"
CARD_KEY = "lpiwatch"
CARD_FORMAT = 1
MAX_MODEL_BYTES = 256 << 20


def model_path(name: str, models_dir: Path | None = None) -> Path:
    """Return the user's model of this file name if `models_dir` has one, else the shipped one."""
    if models_dir is not None and not models_dir.is_dir():
        raise BadInput(f"{models_dir}: no such folder of models")
    own = (models_dir or SHIPPED_MODELS) / name
    return own if own.exists() else SHIPPED_MODELS / name


class Card(BaseModel):
    """What a model was made for, stored as JSON in the ONNX metadata."""

    format: int = CARD_FORMAT
    kind: str
    version: str  # a digest of the weights
    features: dict[str, Any]  # how its input is computed
    calibration: dict[str, Any]
    recipe: dict[str, Any]  # how it was trained


class Model:
    """A network on one thread, refused unless its kind and `features` fit this code."""

    def __init__(self, path: Path, kind: str, features: Mapping[str, Any]) -> None:
        self._session = _open(path)
        try:
            self.card = Card.model_validate_json(
                self._session.get_modelmeta().custom_metadata_map[CARD_KEY]
            )
        except (KeyError, ValidationError) as error:
            raise BadInput(f"{path}: no lpiwatch model card; use `lpiwatch train`") from error
        if self.card.format > CARD_FORMAT:
            raise BadInput(f"{path}: model format {self.card.format} needs a newer lpiwatch")
        if self.card.kind != kind:
            raise BadInput(f"{path}: this is a {self.card.kind} model, not a {kind} model")
        for name, needed in json.loads(json.dumps(features)).items():
            if (found := self.card.features.get(name)) != needed:
                raise BadInput(f"{path}: trained with {name} = {found}, but {needed} is needed")
        self._input_names = [node.name for node in self._session.get_inputs()]

    def __call__(self, *inputs: NDArray[np.float32]) -> NDArray[np.float32]:
        """Return the graph's first output."""
        return self._session.run(None, dict(zip(self._input_names, inputs, strict=True)))[0]


def _open(path: Path) -> onnxruntime.InferenceSession:
    if not path.is_file():
        raise BadInput(f"{path}: no such model file")
    if path.stat().st_size > MAX_MODEL_BYTES:
        raise BadInput(f"{path}: a model may be {MAX_MODEL_BYTES >> 20} MiB at most")
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    options.log_severity_level = 4
    try:
        return onnxruntime.InferenceSession(path.read_bytes(), options, ["CPUExecutionProvider"])
    except Exception as error:  # ONNX Runtime's errors share no narrower base
        raise BadInput(f"{path}: not a readable ONNX model") from error
