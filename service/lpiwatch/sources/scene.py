"""A scene as a stream of blocks."""

import itertools
import logging
import time
from collections.abc import Iterator
from pathlib import Path

from lpiwatch.iq.block import Block
from lpiwatch.iq.clock import SampleClock
from lpiwatch.iq.samples import from_complex
from lpiwatch.sim.scene import DATATYPES, Scene, load_scene
from lpiwatch.sources.base import Source
from lpiwatch.sources.options import SourceOptions

log = logging.getLogger(__name__)

BLOCK_S = 0.02  # short enough for even pacing
SMALL_BLOCK_SAMPLES = 10_000  # up to 0.1 s of them: fewer would cost as much to make


class SceneSource(Source):
    """If `stamped`, sample zero is taken at the moment that the source is opened."""

    def __init__(
        self,
        scene: Scene,
        name: str = "scene",
        block_samples: int = 1 << 18,
        *,
        stamped: bool = True,
    ) -> None:
        super().__init__(name, scene.sample_count)
        self.scene, self.rate_hz = scene, scene.rate_hz
        if problem := scene.conversion_problem():
            log.warning("%s: %s", name, problem)
        small = min(SMALL_BLOCK_SAMPLES, 0.1 * scene.rate_hz)
        self._block_samples = min(int(max(BLOCK_S * scene.rate_hz, small)), block_samples)
        self._clock = SampleClock(scene.rate_hz, time.time_ns() if stamped else None)
        self._first = 0

    def seek(self, index: int) -> None:
        self._first = index - index % self._block_samples

    def blocks(self) -> Iterator[Block]:
        scene, size, total = self.scene, self._block_samples, self.sample_count
        for start in itertools.count(self._first, size):
            count = size if total is None else min(size, total - start)
            if count <= 0:
                break
            samples = from_complex(scene.render(start, count), DATATYPES[scene.datatype])
            yield Block(samples, start, self._clock, scene.frequency_hz)


def open_scene(path: Path | None, options: SourceOptions) -> SceneSource:
    """Read a scene file; with no path, the default scene. Options override its values."""
    scene = load_scene(
        path, rate_hz=options.rate_hz, frequency_hz=options.frequency_hz, datatype=options.datatype
    )
    return SceneSource(scene, path.stem if path else "scene", options.block_samples)
