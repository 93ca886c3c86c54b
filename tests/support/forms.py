"""Writes one signal as each recorder would, from the formats' own byte layouts."""

import io
import json
import struct
import tarfile
import zipfile

import numpy as np

from lpiwatch.iq.samples import to_complex
from lpiwatch.sources.open import open_source
from lpiwatch.sources.options import SourceOptions

RATE_HZ = 1_000_000
FREQUENCY_HZ = 433_920_000
TIME = "2024-03-05T06:07:08Z"
TIME_NS = 1_709_618_828 * 10**9
PRI_S = 700e-6
OFFSET_HZ = 200e3

_NUMBERS = "f32 f64 i32 i16 u32 u16".split()  # noqa: SIM905
COMPONENTS = ["i8", "u8", *(f"{number}_{order}" for number in _NUMBERS for order in ("le", "be"))]


def radar(count, snr_db=0.0, seed=0):
    """100 us chirps of 100 kHz in white noise."""
    rng = np.random.default_rng(seed)
    noise = rng.standard_normal((count, 2)).view(complex)[:, 0] / np.sqrt(2)
    t = np.arange(count) % round(PRI_S * RATE_HZ) / RATE_HZ
    phase = (OFFSET_HZ - 50e3) * t + 0.5 * 100e3 / 100e-6 * t**2
    pulses = (t < 100e-6) * np.exp(2j * np.pi * phase)
    return (0.08 * (noise + 10 ** (snr_db / 20) * pulses)).astype(np.complex64)


def as_real(signal):
    """The real signal at twice the rate whose positive frequencies are `signal`."""
    spectrum = np.concatenate((np.fft.fftshift(np.fft.fft(signal)), np.zeros(len(signal))))
    return 2 * np.fft.ifft(spectrum).real


def encode(signal, component):
    """Return bytes; a second axis holds channels."""
    values = np.stack((signal.real, signal.imag), -1) if np.iscomplexobj(signal) else signal
    number, _, order = component.partition("_")
    kind, bits = number[0], int(number[1:])
    if kind != "f":
        values = np.rint((values.astype(float) + (kind == "u")) * 2.0 ** (bits - 1))
    if bits == 24:
        return values.astype("<i4").reshape(-1, 1).view(np.uint8)[:, :3].tobytes()
    return values.astype(f"{'>' if order == 'be' else '<'}{kind}{bits // 8}").tobytes()


def core(**fields):
    return {f"core:{name}": value for name, value in fields.items() if value is not None}


def metadata(datatype="ci16_le", captures=None, annotations=(), **fields):
    if captures is None:
        captures = [core(sample_start=0, frequency=FREQUENCY_HZ, datetime=TIME)]
    fields = core(**{"datatype": datatype, "version": "1.2.5", "sample_rate": RATE_HZ} | fields)
    return json.dumps({"global": fields, "captures": captures, "annotations": list(annotations)})


def write(path, data):
    path.write_bytes(data.encode() if isinstance(data, str) else data)
    return path


def sigmf(stem, data, *arguments, **fields):
    write(stem.with_name(stem.name + ".sigmf-data"), data)
    return write(stem.with_name(stem.name + ".sigmf-meta"), metadata(*arguments, **fields))


def archive(path, recordings):
    """`recordings` maps each name to its samples as ci16_le."""
    files = {}
    for name, data in recordings.items():
        files |= {
            f"{name}/{name}.sigmf-meta": metadata().encode(),
            f"{name}/{name}.sigmf-data": data,
        }
    if path.suffix == ".zip":
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as bundle:
            for name, data in files.items():
                bundle.writestr(zipfile.ZipInfo(name), data, zipfile.ZIP_DEFLATED)
        return path
    with tarfile.open(path, "w:" + path.suffix.removeprefix(".sigmf").lstrip(".")) as tar:
        for name, data in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(data)
            tar.addfile(member, io.BytesIO(data))
    return path


def chunk(name, body, size=None):
    return (
        name
        + struct.pack("<I", len(body) if size is None else size)
        + body
        + b"\0" * (len(body) % 2)
    )


def auxi(frequency_hz=FREQUENCY_HZ, start=(2024, 3, 2, 5, 6, 7, 8, 0)):
    return chunk(b"auxi", struct.pack("<8H16xI", *start, frequency_hz).ljust(164, b"\0"))


def wav(*chunks, bits=16, tag=1, tracks=2, rate_hz=RATE_HZ, long_size=None):
    frame = tracks * bits // 8
    fmt = struct.pack("<HHIIHH", tag, tracks, rate_hz, rate_hz * frame, frame, bits)
    if tag == 0xFFFE:
        fmt += struct.pack("<HHIH14x", 22, bits, 3, 1)
    body = chunk(b"fmt ", fmt) + b"".join(chunks)
    if long_size is None:
        return chunk(b"RIFF", b"WAVE" + body)
    sizes = chunk(b"ds64", struct.pack("<QQQI", len(body) + 40, long_size, long_size // frame, 0))
    return chunk(b"RF64", b"WAVE" + sizes + body, 0xFFFFFFFF)


def kiwi(data, dropped=()):
    chunks = []
    for number, at in enumerate(range(0, len(data), 2048)):
        stamp = (
            divmod(370_358 * 10**9 + number * 512 * 10**9 // RATE_HZ, 10**9) if number else (0, 0)
        )
        if number not in dropped:
            chunks += [
                chunk(b"kiwi", struct.pack("<BBII", 2, 0, *stamp)),
                chunk(b"data", data[at : at + 2048]),
            ]
    return wav(*chunks)


def blue(data, form=b"CI", order="<", kind=1000):
    padded = data + b"\0" * (-len(data) % 512)
    keyword = struct.pack(order + "ihBcd7sx", 24, 16, 7, b"D", FREQUENCY_HZ, b"RF_FREQ")
    header = b"BLUE" + 2 * {"<": b"EEEI", ">": b"IEEE"}[order]
    places = (1 + len(padded) // 512, len(keyword), 512, len(data))
    header += struct.pack(order + "12xiiddi2s2xd", *places, kind, form, TIME_NS / 1e9 + 631152000)
    header = header.ljust(256, b"\0") + struct.pack(order + "ddi", 0, 1 / RATE_HZ, 1)
    return header.ljust(512, b"\0") + padded + keyword


def difi(signal, bits=16):
    """Return DIFI packets: one of context, then data."""

    def packet(kind, number, index, body):
        seconds, picoseconds = divmod(TIME_NS * 1000 + index * 10**12 // RATE_HZ, 10**12)
        header = kind << 28 | 1 << 27 | 3 << 22 | 2 << 20 | number % 16 << 16 | 7 + len(body) // 4
        return struct.pack(">IIIIIQ", header, 1, 0x6A621E, kind == 4, seconds, picoseconds) + body

    hertz = [value << 20 for value in (RATE_HZ, 0, FREQUENCY_HZ, 0)]
    form = 0xA0000000 | (bits - 1) * 65
    context = struct.pack(">II4q8xq16xI4x", 0xFBB98000, 100, *hertz, RATE_HZ << 20, form)
    return [packet(4, 0, 0, context)] + [
        packet(1, number, at, encode(signal[at : at + 500], f"i{bits}_be"))
        for number, at in enumerate(range(0, len(signal), 500))
    ]


def pcap(payloads):
    records = [struct.pack("<IHH8xII", 0xA1B2C3D4, 2, 4, 65535, 1)]
    for payload in payloads:
        udp = struct.pack(">4H", 4991, 4991, 8 + len(payload), 0) + payload
        frame = (
            bytes(12) + b"\x08\0" + struct.pack(">BxH4xBB10x", 0x45, 20 + len(udp), 64, 17) + udp
        )
        records.append(struct.pack("<8xII", len(frame), len(frame)) + frame)
    return b"".join(records)


def npy(path, array):
    np.save(path, array)
    return path


def every_form(folder, signal):
    """Write `signal` in every form that states its own rate, and return their names."""
    ci16, cu8, cf32 = (encode(signal, component) for component in ("i16_le", "u8", "f32_le"))
    data, half = chunk(b"data", ci16), len(signal) // 2
    tuned = core(frequency=FREQUENCY_HZ)
    forms = [sigmf(folder / f"c{kind}", encode(signal, kind), f"c{kind}") for kind in COMPONENTS]
    baseband = [core(sample_start=0, frequency=FREQUENCY_HZ - RATE_HZ / 2, datetime=TIME)]
    real = as_real(signal)
    forms += [
        sigmf(
            folder / f"r{kind}", encode(real, kind), f"r{kind}", baseband, sample_rate=2 * RATE_HZ
        )
        for kind in COMPONENTS
    ]
    headed = [core(sample_start=at, header_bytes=size) | tuned for at, size in ((0, 7), (half, 5))]
    write(folder / "odd.bin", b"heading" + ci16[: 4 * half] + b"again" + ci16[4 * half :] + b"end")
    split = [core(sample_start=9000 + at, global_index=50 + at) | tuned for at in (0, 1001, half)]
    stamp = "20240305_060708"
    files = {
        "odd.sigmf-meta": metadata(captures=headed, dataset="odd.bin", trailing_bytes=3),
        f"SDRSharp_{stamp}Z_433920000Hz_IQ.wav": wav(data),
        f"SDRSharp_{stamp}Z_433920kHz_IQ.wav": wav(chunk(b"data", cu8), bits=8),
        f"SDRuno_{stamp}Z_433920kHz.wav": wav(auxi(), data),
        f"HDSDR_{stamp}Z_433920kHz_RF.wav": wav(
            auxi(), chunk(b"data", encode(signal, "i24")), bits=24
        ),
        "baseband_433920000Hz_07-07-08_05-03-2024.wav": wav(chunk(b"data", cf32), bits=32, tag=3),
        "baseband_433920000Hz_crashed.wav": wav(chunk(b"data", encode(signal, "i32"), 0), bits=32),
        "streamed.wav": wav(auxi(), chunk(b"data", ci16, 0xFFFFFFFF)),
        "stale_size.WAV": wav(auxi(), chunk(b"data", ci16, 400)),
        "extensible.wav": wav(chunk(b"JUNK", b"odd"), data, auxi(), tag=0xFFFE),
        "rf64.wav": wav(chunk(b"data", ci16, 0xFFFFFFFF), auxi(), long_size=len(ci16)),
        "20240305T060708Z_433920000_site_iq.wav": kiwi(ci16),
        "packets.vita49": b"".join(difi(signal)),
        "packets_unnamed.dat": b"".join(difi(signal, 8)),
        "packets.pcap": pcap(difi(signal)),
        "little.tmp": blue(ci16),
        "big.blue": blue(encode(signal, "f32_be"), b"CF", ">"),
        f"gqrx_{stamp}_433920000_1000000_fc.raw": cf32,
        "g001_433.92M_1000k.cu8": cu8,
        "g002_433.92M_1000k.CS8": encode(signal, "i8"),
        "g003_433.92M_1000k.cs16": ci16,
        "g004_433.92MHz_1Msps.Cf32": cf32,
    }
    return [
        *forms,
        sigmf(folder / "by.data", ci16).with_suffix(".sigmf-data"),
        sigmf(folder / "by.stem", ci16).with_suffix(""),
        sigmf(folder / "split", ci16, captures=split, offset=9000),
        *(archive(folder / f"packed.sigmf{end}", {"one": ci16}) for end in ("", ".gz", ".zip")),
        *(write(folder / name, content) for name, content in files.items()),
    ]


def every_bare_form(folder, signal):
    """Write `signal` in every form that needs `--rate`, and return their names."""
    pairs = np.frombuffer(encode(signal, "i16_le"), "<i2").reshape(-1, 2)
    arrays = {
        "complex64": signal,
        "big_complex128": signal.astype(">c16"),
        "pairs": pairs,
        "rows": pairs.T.copy(),
        "fortran": np.asfortranarray(pairs),
        "record": pairs.view([("i", "<i2"), ("q", "<i2")])[:, 0],
        "one_row": signal[None],
    }
    suffixes = {"cu8": "u8", "CI8": "i8", "sc16": "i16_le", "ci16": "i16_le", "cfile": "f32_le"}
    return [
        *(npy(folder / f"{name}.npy", array) for name, array in arrays.items()),
        *(write(folder / f"bare.{end}", encode(signal, kind)) for end, kind in suffixes.items()),
    ]


def blocks_of(spec, **options):
    return list(open_source(spec, SourceOptions(**options)).blocks())


def signal_of(blocks):
    return np.concatenate([to_complex(block.samples) for block in blocks])


def stretches(blocks):
    """Return (start, end, segment, why samples are missing before it) per unbroken stretch."""
    found = []
    for block in blocks:
        if found and found[-1][1:3] == (block.start, block.segment):
            found[-1] = (found[-1][0], block.end, *found[-1][2:])
        else:
            lost = found and block.start > found[-1][1]
            found.append(
                (block.start, block.end, block.segment, block.gap_reason if lost else None)
            )
    return found
