"""Small captures with plain, strong radars, for tests of everything around the detector."""

import json

import numpy as np

RATE_HZ = 200_000
DWELL = RATE_HZ // 10
PRI_S = 1e-3
START = "2026-01-02T03:04:05Z"
START_NS = 1_767_323_045_000_000_000


def radar_in_noise(seconds, rate_hz=RATE_HZ, snr_db=6.0, seed=0):
    """A chirp of 200 us every PRI_S, over half the band."""
    count, period = round(seconds * rate_hz), round(PRI_S * rate_hz)
    time = np.arange(period // 5) - period // 10
    pulse = np.exp(0.5j * np.pi * time**2 / len(time)) * 10 ** (snr_db / 20)
    train = np.resize(np.pad(pulse, (0, period - len(pulse))), count)
    noise = np.random.default_rng(seed).standard_normal(2 * count).view(complex) / np.sqrt(2)
    return (0.03 * (train + noise)).astype(np.complex64)


def write_capture(stem, signal, rate_hz=RATE_HZ, datatype="ci16_le", captures=None):
    """Write SigMF, and return the path of its metadata."""
    pairs = signal.view(np.float32)
    data = pairs if datatype == "cf32_le" else np.rint(pairs * 32768).astype("<i2")
    data.tofile(stem.with_suffix(".sigmf-data"))
    first = {"core:sample_start": 0, "core:frequency": 3e9, "core:datetime": START}
    fields = {"core:datatype": datatype, "core:sample_rate": rate_hz, "core:version": "1.2.5"}
    meta = {"global": fields, "captures": captures or [first], "annotations": []}
    stem.with_suffix(".sigmf-meta").write_text(json.dumps(meta))
    return stem.with_suffix(".sigmf-meta")


def results(messages, topics=("detection", "emitter", "asp")):
    """What must be the same on every run: by topic, the maps without the run's id and clock."""
    return {
        topic: [
            {key: value for key, value in message.items() if key not in ("run", "published")}
            for message in messages
            if message["topic"] == topic
        ]
        for topic in topics
    }


def json_lines(text):
    return [json.loads(line) for line in text.splitlines()]


def assert_accounted(status):
    assert status["samples_lost"] == sum(status["samples_lost_by_reason"].values())
    parts = ("samples_processed", "samples_lost", "samples_in_flight")
    assert status["samples_expected"] == sum(status[part] for part in parts), status
