"""A scene as a stream of blocks."""

import itertools
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Self

from lpiwatch.iq.block import Block
from lpiwatch.iq.clock import SampleClock
from lpiwatch.iq.samples import from_complex
from lpiwatch.sim.scene import DATATYPES, Scene, default_scene, load_scene
from lpiwatch.sources.base import Source

BLOCK_S = 0.02  # short enough for even pacing
MAX_BLOCK_SAMPLES = 1 << 18  # stays in the cache


class SceneSource(Source):
    """Sample zero is taken at the moment that the first block is asked for."""

    def __init__(self, scene: Scene, name: str = "scene", block_samples: int | None = None) -> None:
        super().__init__(name, scene.sample_count)
        self.scene = scene
        self._block_samples = block_samples or min(int(BLOCK_S * scene.rate_hz), MAX_BLOCK_SAMPLES)

    @classmethod
    def open(cls, path: Path | None) -> Self:
        """Read a scene file; with no path, the default scene."""
        return cls(default_scene()) if path is None else cls(load_scene(path), path.stem)

    def blocks(self) -> Iterator[Block]:
        scene, size, total = self.scene, self._block_samples, self.sample_count
        clock = SampleClock(scene.rate_hz, time.time_ns())
        for start in itertools.count(0, size) if total is None else range(0, total, size):
            signal = scene.render(start, size if total is None else min(size, total - start))
            yield Block(
                from_complex(signal, DATATYPES[scene.datatype]), start, clock, scene.frequency_hz
            )
