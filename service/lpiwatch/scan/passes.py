"""Per trial period: how well a train of beam passes explains the peaks, and what it misses."""

import numpy as np
from numpy.typing import NDArray

from lpiwatch.jit import kernel
from lpiwatch.scan.history import CELL_S
from lpiwatch.scan.levels import CONTRAST, LEVEL, TIME, WIDTH, Levels
from lpiwatch.scan.periods import BIN_WIDTH, BINS, PERIODS_S

WHOLE_ROWS = 17
RECENT_ROWS = 11
STEPS = 4  # per cell, in the timeline of peaks
ANCHORS = 3  # how many of the best peaks are tried as one of the passes
MAX_STRENGTH_DB = 12.0  # a uniform aperture's main beam stands 13 dB over its sidelobes
RECENT_TURNS = 1.3


def strengths(levels: Levels) -> NDArray[np.float64]:
    """Return, from 0 to 1, how much each peak looks like a main beam."""
    return np.clip((levels.peaks[:, CONTRAST] - 0.5) / MAX_STRENGTH_DB, 0.03, 1)


def pass_evidence(levels: Levels, own_cells: float | None) -> NDArray[np.float32]:
    """Return (WHOLE_ROWS + RECENT_ROWS, BINS): for the whole history, then its last turns."""
    rows = np.zeros((WHOLE_ROWS + RECENT_ROWS, BINS), np.float32)
    if len(levels.peaks):
        peaks, strength, trials = levels.peaks, strengths(levels), PERIODS_S / CELL_S
        timeline = _timeline(peaks, strength, len(levels.db))
        around = levels.smooth(10)
        reachable = _reachable(levels.db, own_cells)
        shared = peaks, strength, timeline, levels.db, levels.valid, around, reachable, trials
        _whole(*shared, own_cells or 0.0, rows[:WHOLE_ROWS])
        _recent(*shared, rows[WHOLE_ROWS:])
    return rows


def _reachable(db: np.ndarray, own_cells: float | None) -> NDArray[np.float32]:
    """Return the highest level seen with our antenna pointing as it did at each cell."""
    if own_cells is None:
        return np.full_like(db, db.max())
    sector = (np.arange(len(db)) / own_cells * 24).astype(np.int64) % 24
    highest = np.zeros(24, np.float32)
    np.maximum.at(highest, sector, db)
    return np.maximum(highest, np.minimum(np.roll(highest, 1), np.roll(highest, -1)))[sector]


@kernel
def _nearness(cells_off: float, width: float) -> float:
    return np.exp(-0.5 * (cells_off / (0.8 + 0.15 * min(width, 20.0))) ** 2)


@kernel
def _timeline(peaks: np.ndarray, strength: np.ndarray, cells: int) -> np.ndarray:
    """Return the strength of the peak that a pass at each moment would meet."""
    line = np.zeros(cells * STEPS)
    for p in range(len(peaks)):
        time, reach = peaks[p, TIME], 3 + 0.5 * min(peaks[p, WIDTH], 20.0)
        for n in range(
            max(int((time - reach) * STEPS), 0), min(int((time + reach) * STEPS), len(line))
        ):
            line[n] = max(line[n], strength[p] * _nearness(n / STEPS - time, peaks[p, WIDTH]))
    return line


@kernel
def _met(timeline: np.ndarray, time: float) -> float:
    step = int(time * STEPS + 0.5)
    return timeline[step] if time >= 0 and step < len(timeline) else 0.0


@kernel
def _level_near(db: np.ndarray, cell: int) -> float:
    return max(db[max(cell - 1, 0)], db[cell], db[min(cell + 1, len(db) - 1)])


@kernel
def _worst_stray(
    peaks: np.ndarray, strength: np.ndarray, anchor: float, period: float, since: float
) -> tuple[float, float]:
    """Return the greatest strength, and level, of peaks after `since` that fall between passes."""
    strongest = highest = 0.0
    for p in range(len(peaks)):
        if peaks[p, TIME] >= since and (strength[p] > strongest or peaks[p, LEVEL] > highest):
            turns = (peaks[p, TIME] - anchor) / period
            if abs(turns - np.rint(turns)) * period > 2 + 0.4 * min(peaks[p, WIDTH], 20.0):
                strongest, highest = max(strongest, strength[p]), max(highest, peaks[p, LEVEL])
    return strongest, highest


@kernel
def _whole(
    peaks: np.ndarray,
    strength: np.ndarray,
    timeline: np.ndarray,
    db: np.ndarray,
    valid: np.ndarray,
    around: np.ndarray,
    reachable: np.ndarray,
    trials: np.ndarray,
    own_cells: float,
    rows: np.ndarray,
) -> None:
    cells, top, total = len(db), db.max(), (strength**2).sum()
    shades = 2 * int(cells * BIN_WIDTH / 2 + 0.5) + 1  # periods per bin, a cell of drift apart
    for b in range(len(trials)):
        best, anchor, offset = -1.0, 0, 0.0
        for a in range(min(ANCHORS, len(peaks))):
            for shade in range(shades):
                part = (shade - shades // 2) / shades
                period = trials[b] * (1 + BIN_WIDTH * part)
                score = -1e-4 * abs(part)
                time = peaks[a, TIME] - int(peaks[a, TIME] / period) * period
                while time < cells:
                    score += _met(timeline, time)
                    time += period
                if score > best:
                    best, anchor, offset = score, a, part
        period, origin = trials[b] * (1 + BIN_WIDTH * offset), peaks[anchor, TIME]
        passes = hits = squares = first = second = 0.0
        loud_misses = facing_misses = worst_lack = lack = level = 0.0
        lowest = top
        for turn in range(-int(origin / period), int((cells - 1 - origin) / period) + 1):
            time = origin + turn * period
            cell, met = int(time + 0.5), _met(timeline, time)
            first, second = max(first, met), max(second, min(first, met))
            squares += met * met
            if not valid[cell] and met < 0.1:
                continue
            here, hit = _level_near(db, cell), min(1.0, 4 * met)
            facing = 0.5 + 0.5 * np.cos(2 * np.pi * turn * period / own_cells) if own_cells else 1.0
            passes, hits, level, lowest = passes + 1, hits + hit, level + here, min(lowest, here)
            loud_misses += (1 - hit) * min(around[cell], 6.0)
            facing_misses += (1 - hit) * facing**2
            lack += reachable[cell] - here
            worst_lack = max(worst_lack, reachable[cell] - here)
        stray, stray_db = _worst_stray(peaks, strength, origin, period, 0.0)
        count = max(passes, 1.0)
        row = rows[:, b]
        row[0], row[1], row[2], row[3] = np.log1p(best), squares / total, first, second
        row[4], row[5], row[6] = np.log1p(passes), hits / count, np.log1p(passes - hits)
        row[7], row[8] = np.log1p(loud_misses), np.log1p(facing_misses)
        row[9], row[10] = np.log1p(max(worst_lack, 0.0)), np.log1p(max(lack, 0.0) / count)
        row[11], row[12], row[13] = np.log1p(lowest), np.log1p(level / count), offset
        row[14], row[15] = stray, np.log1p(top - stray_db)
        row[16] = np.log(peaks[anchor, WIDTH] * 36 / period)  # 0 for a beam of ten degrees


@kernel
def _recent(
    peaks: np.ndarray,
    strength: np.ndarray,
    timeline: np.ndarray,
    db: np.ndarray,
    valid: np.ndarray,
    around: np.ndarray,
    reachable: np.ndarray,
    trials: np.ndarray,
    rows: np.ndarray,
) -> None:
    """After a change of period only the last turns fit: follow them back from the latest pass."""
    cells = len(db)
    for b in range(len(trials)):
        best, anchor, period, tried = -1.0, -1, trials[b], 0
        for a in range(len(peaks)):
            time = peaks[a, TIME]
            if time < cells - RECENT_TURNS * trials[b]:
                continue
            for shade in range(-2, 3):
                trial = trials[b] * (1 + BIN_WIDTH * shade / 5)
                score = strength[a] + _met(timeline, time + trial) + _met(timeline, time - trial)
                score += 0.5 * _met(timeline, time - 2 * trial)
                if score > best:
                    best, anchor, period = score, a, trial
            tried += 1
            if tried == 2:
                break
        if anchor < 0:
            continue
        latest, row = peaks[anchor, TIME], rows[:, b]
        if latest + period <= cells - 1:
            latest += period
        for back in range(3):
            time = latest - back * period
            cell = int(time + 0.5)
            row[back] = _met(timeline, time)
            if time < 0 or not valid[cell]:
                row[3 + back] = -1
            else:
                lack = max(reachable[cell] - _level_near(db, cell), 0.0)
                row[3 + back] = np.log1p(lack + max(1 - 4 * row[back], 0.0) * around[cell])
        row[6] = _worst_stray(peaks, strength, latest, period, latest)[0]
        row[7] = _worst_stray(peaks, strength, latest, period, latest - period)[0]
        row[8] = _worst_stray(peaks, strength, latest, period, latest - 2 * period)[0]
        row[9] = (cells - latest) / period
        row[10] = np.log(peaks[anchor, WIDTH] * 36 / period)
