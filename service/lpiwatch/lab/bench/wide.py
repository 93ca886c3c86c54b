"""`detect` across formats, rates, emitter counts, outputs and file sizes, to find the worst gap."""

import gzip
import io
import shutil
import statistics
import struct
import tarfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from lpiwatch import api
from lpiwatch.iq.datatypes import parse_datatype
from lpiwatch.iq.samples import Samples, to_complex
from lpiwatch.lab.bench.captures import steady_rate
from lpiwatch.lab.bench.plan import Plan, loop, repeats, write_repeated, write_sigmf
from lpiwatch.lab.bench.receivers import vita49_packets
from lpiwatch.lab.figure import Figure

RATE_HZ = 10e6  # where formats are compared: fast enough to matter, with files that stay small
RATES_HZ = (100e3, 2e6, 10e6, 50e6, 100e6)
DATATYPES = ("ci8", "cu8", "ci16_be", "cu16_le", "ci32_le", "cf32_le", "cf32_be", "cf64_le")
REAL_DATATYPES = ("ri16_le", "rf32_le")
OUTPUTS = {"--csv": "out.csv", "--scores": "scores.csv", "--annotations": "", "--report": "r.html"}
SMALL_FILES_PER_S = 1000 / 60  # of the plan's seconds
SMALL_FILE_RATE_HZ = 250e3

Case = tuple[str, list[object]]  # its name, and the arguments of `detect`


def _stored(samples: Samples, name: str) -> np.ndarray:
    datatype = parse_datatype(name)
    signal = to_complex(samples)
    if datatype.is_complex:
        values: np.ndarray = signal.view(np.float32)
    else:  # at twice the rate, with the same band above zero
        values = np.fft.irfft(np.fft.fftshift(np.fft.fft(signal)), 2 * len(signal))
    if (component := datatype.component).kind != "f":
        values = np.rint((values + (component.kind == "u")) * 2.0 ** (8 * component.itemsize - 1))
    return values.astype(component)


def _headers(rate_hz: float, count: int) -> dict[str, bytes]:
    """By file name, what goes before `count` samples of ci16."""
    size, rate, npy = 4 * count, round(rate_hz), io.BytesIO()
    description = {"descr": "<i2", "fortran_order": False, "shape": (count, 2)}
    np.lib.format.write_array_header_1_0(npy, description)
    wav_format = struct.pack("<4sIHHIIHH", b"fmt ", 16, 1, 2, rate, 4 * rate, 4, 16)
    blue = struct.pack("<12s20xddi2s", b"BLUEEEEIEEEI", 512, size, 1000, b"CI").ljust(256, b"\0")
    return {
        "raw.ci16": b"",
        "iq.wav": struct.pack(
            "<4sI4s24s4sI", b"RIFF", 36 + size, b"WAVE", wav_format, b"data", size
        ),
        "array.npy": npy.getvalue(),
        "midas.blue": (blue + struct.pack("<ddi", 0, 1 / rate_hz, 1)).ljust(512, b"\0"),
    }


def _formats(folder: Path, rate_hz: float, seconds: float, plain: Path) -> Iterator[Case]:
    samples = loop(rate_hz)
    for name in DATATYPES + REAL_DATATYPES:
        stored_hz = rate_hz * (2 if name in REAL_DATATYPES else 1)
        path = write_sigmf(folder / name, _stored(samples, name), seconds, stored_hz, name)
        yield f"SigMF {name}", [path]
    for name, header in _headers(rate_hz, repeats(seconds) * len(samples)).items():
        yield name, [write_repeated(folder / name, samples, seconds, header), "--rate", rate_hz]
    with tarfile.open(archive := folder / "tar.sigmf", "w") as tar:
        for part in (plain.with_suffix(".sigmf-meta"), plain):
            tar.add(part, f"plain/{part.name}")
    packed = archive.with_suffix(".sigmf.gz")
    data = archive.read_bytes()
    yield archive.name, [archive]
    packed.write_bytes(gzip.compress(data, compresslevel=1))
    yield packed.name, [packed]
    with (folder / "packets.vita49").open("wb") as file:
        for number in range(repeats(seconds)):
            file.write(vita49_packets(samples, number).data)
    yield "packets.vita49", [folder / "packets.vita49", "--rate", rate_hz, "--datatype", "ci16_be"]


def _cases(plan: Plan, folder: Path, rate_hz: float, seconds: float, plain: Path) -> Iterator[Case]:
    yield from _formats(folder, rate_hz, seconds, plain)
    for flag, name in OUTPUTS.items():
        yield f"with {flag}", [plain, flag, folder / name]
    for radars in (0, 1, 10):
        path = write_sigmf(folder / "radars", loop(rate_hz, radars), seconds, rate_hz)
        yield f"{radars} emitter(s)", [path]
    for other_hz in (each for each in RATES_HZ if each <= 2 * plan.rate_hz and each != rate_hz):
        path = write_sigmf(folder / "rate", loop(other_hz), seconds, other_hz)
        yield f"at {other_hz / 1e6:g} MS/s", [path]
    count, small = round(SMALL_FILES_PER_S * plan.seconds), loop(SMALL_FILE_RATE_HZ)
    yield (
        f"{count} small files",
        [
            write_sigmf(folder / f"small{number}", small, 0, SMALL_FILE_RATE_HZ)
            for number in range(count)
        ],
    )
    one = write_repeated(folder / "one.ci16", np.tile(small, (count, 1)), 0)
    yield "the same in one file", [one, "--rate", SMALL_FILE_RATE_HZ]


def wide(plan: Plan) -> Iterator[Figure]:
    rate_hz, seconds, folder = min(RATE_HZ, plan.rate_hz), max(3, plan.seconds / 10), plan.folder
    plain = write_sigmf(folder / "plain", loop(rate_hz), seconds, rate_hz)
    steady_rate(plan, plain)  # compiles kernels and plans transforms
    reference = statistics.median(steady_rate(plan, plain) for _ in range(plan.trials))

    def figure(name: str, rate: float) -> Figure:
        return Figure(name, rate, "MS/s", f"{rate / reference:.2f} x the first")

    yield Figure(f"SigMF ci16_le at {rate_hz / 1e6:g} MS/s, two radars", reference, "MS/s")
    (scratch := folder / "case").mkdir()
    for name, arguments in _cases(plan, scratch, rate_hz, seconds, plain):
        yield figure(name, steady_rate(plan, *arguments))
        shutil.rmtree(scratch)
        scratch.mkdir()
    with plain.open() as stdin:
        flags = ("--rate", rate_hz, "--datatype", "ci16_le")
        yield figure("standard input", steady_rate(plan, "-", *flags, stdin=stdin))
    array = np.tile(loop(rate_hz), (repeats(seconds), 1))
    api.detect(array[: len(array) // 2], rate=rate_hz)
    began = time.perf_counter()
    api.detect(array, rate=rate_hz)
    yield figure("Python API, array, one core", len(array) / 1e6 / (time.perf_counter() - began))
