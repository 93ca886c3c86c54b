"""The geometry of the report's charts. The template turns it into SVG."""

import base64
import math
import struct
import zlib
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike, NDArray

_COLOURS = np.array([(8, 10, 38), (52, 40, 120), (30, 130, 150), (110, 205, 100), (255, 245, 120)])
_GAP_COLOUR = bytes((150, 150, 150))


@dataclass(frozen=True, slots=True)
class Axis:
    label: str
    low: float
    high: float

    @classmethod
    def around(cls, label: str, *series: ArrayLike) -> "Axis":
        values = np.concatenate([np.ravel(values) for values in series])
        values = values[np.isfinite(values)]
        low, high = (float(values.min()), float(values.max())) if len(values) else (0.0, 0.0)
        margin = max(0.08 * (high - low), 1.0)
        return cls(label, low - margin, high + margin)

    def share(self, values: ArrayLike) -> NDArray[np.float64]:
        return (np.asarray(values, float) - self.low) / (self.high - self.low)

    def ticks(self, most: int) -> list[tuple[float, str]]:
        """Return the place, from 0 to 1, and the text of each tick."""
        least = (self.high - self.low) / most
        decade = 10 ** math.floor(math.log10(least))
        step = next(decade * factor for factor in (1, 2, 5, 10) if decade * factor >= least)
        multiples = range(math.ceil(self.low / step), math.floor(self.high / step + 1e-9) + 1)
        return [(float(self.share(k * step)), f"{k * step:.10g}") for k in multiples]


@dataclass(slots=True)
class Chart:
    title: str
    x: Axis
    y: Axis
    width: int = 1000
    height: int = 130
    image: str | None = None  # a data URI that fills the plot
    paths: list[tuple[str, str]] = field(default_factory=list)  # CSS class, SVG path

    def add(self, style: str, x: ArrayLike, y: ArrayLike, joined: bool = True) -> "Chart":
        """Add a line, broken at each NaN, or dots."""
        across, down = self.x.share(x) * self.width, (1 - self.y.share(y)) * self.height
        steps, drawing = [], False
        for left, top in zip(across, down, strict=True):
            if math.isfinite(top):
                # "h0" makes a lone point visible.
                point = f"{left:.1f} {top:.1f}"
                steps.append(f"L{point}" if drawing else f"M{point}h0")
            drawing = joined and math.isfinite(top)
        self.paths.append((style, "".join(steps)))
        return self


def heat_map(levels_db: NDArray[np.float32]) -> tuple[str, float, float]:
    """Return a PNG of (time, frequency) levels as a data URI, and the levels at its two ends."""
    known = levels_db[np.isfinite(levels_db)]
    low, high = np.percentile(known, (2, 99.9)).tolist() if len(known) else (0.0, 0.0)
    high = max(high, low + 10)  # or plain noise would look like a signal
    shades = np.clip((levels_db.T[::-1] - low) / (high - low), 0, 1) * 62
    pixels = np.nan_to_num(shades, nan=63).astype(np.uint8)
    stops = np.linspace(0, 62, len(_COLOURS))
    palette = np.column_stack([np.interp(np.arange(63), stops, part) for part in _COLOURS.T])
    chunks = (
        b"IHDR" + struct.pack(">IIB4B", *pixels.shape[::-1], 8, 3, 0, 0, 0),
        b"PLTE" + palette.astype(np.uint8).tobytes() + _GAP_COLOUR,
        b"IDAT" + zlib.compress(np.pad(pixels, ((0, 0), (1, 0))).tobytes(), 3),
        b"IEND",
    )
    png = b"\x89PNG\r\n\x1a\n" + b"".join(
        struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk))
        for chunk in chunks
    )
    return "data:image/png;base64," + base64.b64encode(png).decode(), low, high
