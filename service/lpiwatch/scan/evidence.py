"""The network's input: rows of evidence along the axis of trial periods, and a summary."""

import numpy as np
from numpy.typing import NDArray

from lpiwatch.scan import passes, periods, repeats
from lpiwatch.scan.history import CELL_S, MAX_CELLS, History
from lpiwatch.scan.levels import LEVEL, TIME, WIDTH, Cells, Levels
from lpiwatch.scan.repeats import Pattern, ripple

ROWS = (
    passes.WHOLE_ROWS
    + passes.RECENT_ROWS
    + 2 * repeats.REPEAT_ROWS
    + repeats.DIFFERENCE_ROWS
    + repeats.PATTERN_ROWS
    + 4
)
SUMMARY = 24
FEATURES = {
    "layout": 1,
    "cell_s": CELL_S,
    "max_cells": MAX_CELLS,
    "bins": periods.BINS,
    "bins_per_octave": periods.BINS_PER_OCTAVE,
    "shortest_s": periods.SHORTEST_S,
}

VISIBLE_DB = 4.0  # lobes this far over the floor show in full
PATTERN_REACH = 12  # cells of smoothing taken out before comparing with the known antenna
PATTERN_LIMIT_DB = 6.0
RECENT_CELLS = 200


def evidence(
    history: History, own_period_s: float | None, pattern: Pattern
) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    """Return (ROWS, BINS) and (SUMMARY,). The history must have a cell that is not a gap."""
    levels = Levels.of(history)
    own_cells = None if own_period_s is None else own_period_s / CELL_S
    near, wide = levels.smooth(3), levels.smooth(PATTERN_REACH)
    visible = np.minimum(near / np.float32(VISIBLE_DB), 1) * levels.valid
    fine = ripple(levels.db, near, 3.0) * visible
    coarse = ripple(levels.smooth(1), levels.smooth(20), 8.0) * visible
    lobes = ripple(levels.db, wide, PATTERN_LIMIT_DB) * visible
    rows = [
        passes.pass_evidence(levels, own_cells),
        repeats.repeat_evidence(fine, visible),
        repeats.repeat_evidence(coarse, visible),
        repeats.difference_evidence(levels, periods.PERIODS_S / CELL_S),
        pattern.evidence(lobes, visible),
        _geometry(len(levels.db) * CELL_S, own_period_s),
    ]
    return np.concatenate(rows), _summary(levels, fine, coarse, own_cells)


def _geometry(length_s: float, own_period_s: float | None) -> NDArray[np.float32]:
    """Say how many turns each period gets, and which periods our own turning could fake."""
    rows = np.zeros((4, periods.BINS), np.float32)
    rows[0] = np.log(length_s / periods.PERIODS_S)
    if own_period_s is not None:
        ratio = periods.PERIODS_S / own_period_s
        rows[1] = np.exp(-0.5 * np.minimum(np.abs(np.log(ratio)) / 0.02, 8) ** 2)
        rows[2] = np.cos(2 * np.pi * ratio)
        rows[3] = np.log(ratio)
    return rows


def _summary(
    levels: Levels, fine: Cells, coarse: Cells, own_cells: float | None
) -> NDArray[np.float32]:
    """Describe the history as a whole: mostly what tells a steady radar from a turning one."""
    db, valid, peaks = levels.db, levels.valid, levels.peaks
    strength = passes.strengths(levels)
    top_strengths = np.zeros(3)
    top_strengths[: len(strength)] = strength[:3]
    best = peaks[0] if len(peaks) else np.array([0.0, 0.0, len(db), 0.0])
    highest = peaks[peaks[:, LEVEL].argmax()] if len(peaks) else best
    latest = peaks[strength > 0.4, TIME].max(initial=0)
    own_change = repeats.difference_evidence(levels, np.array([min(own_cells or 20, MAX_CELLS)]))
    summary = [
        np.log(len(db)),
        valid.mean(),
        *np.log1p([db.max(), db.mean(), db.std(), db[-RECENT_CELLS:].std(), db[-20:].mean()]),
        (db > 2).mean(),
        *top_strengths,
        np.log1p(strength.sum()),
        np.log1p(best[LEVEL]),
        np.log(best[WIDTH]),
        np.log(highest[WIDTH]),
        np.log(highest[WIDTH] * 12 / own_cells) if own_cells else 0.0,
        np.log1p(len(db) - latest),
        *np.log(0.01 + np.array([fine.std(), coarse.std(), fine[-RECENT_CELLS:].std()])),
        own_cells is not None,
        np.log(own_cells / 240) if own_cells else 0.0,
        *own_change[:, 0],
    ]
    return np.array(summary, np.float32)
