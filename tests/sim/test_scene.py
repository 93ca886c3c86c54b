import re
from itertools import islice, pairwise
from pathlib import Path

import numpy as np
import pytest

from lpiwatch.errors import BadInput
from lpiwatch.sim.impairments import draw_impairments
from lpiwatch.sim.radar import Radar
from lpiwatch.sim.scene import Scene, default_scene, load_scene
from lpiwatch.sim.traffic.draws import KINDS, draw_traffic
from lpiwatch.sources.scene import SceneSource

MANUAL = (Path(__file__).parents[2] / "docs" / "scenes.md").read_text("utf-8")
RADAR = "[[radars]]\npri_s = 1e-3\nsnr_db = 0\n"


@pytest.fixture
def load(tmp_path):
    def load(content):
        path = tmp_path / "scene.toml"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return load_scene(path)

    return load


@pytest.mark.parametrize("kind", KINDS)
def test_samples_do_not_depend_on_the_blocks(kind):
    rng = np.random.default_rng(KINDS.index(kind))
    pulsed = {"pri_s": (170e-6, 233e-6), "pulse_width_s": 20.3e-6, "snr_db": 10, "jitter": 0.1}
    scene = Scene(
        radars=[
            Radar(**pulsed, hop_hz=1e6, pulses=20, burst_period_s=7e-3, fading={"depth_db": 3}),
            Radar(waveform="barker", pri_s=333.3e-6, phase="free", offset_hz=1e5, snr_db=0),
        ],
        antenna={"period_s": 2},
        traffic=[draw_traffic(rng, 2e6, kind)],
        impairments=draw_impairments(rng, 2e6),
    )
    cuts = np.array([0, 1, 2, 700, 4097, 33_333, 80_000]) + int(rng.choice([0, 10**12]))
    pieces = [scene.render(int(start), int(end - start)) for start, end in pairwise(cuts)]
    assert np.array_equal(np.concatenate(pieces), scene.render(int(cuts[0]), 80_000))


def test_both_antennas_shape_the_power(load):
    scene = load(f"rate_hz = 1e4\nantenna.period_s = 12\n{RADAR}antenna.period_s = 10")
    signal = np.zeros(610_000, np.complex64)
    scene.add_emitters(signal, 0, 1.0)
    expected = [np.sinc(3.55 / np.pi * np.sin(np.pi * turn * 10 / 12)) ** 2 for turn in range(1, 7)]
    assert np.abs(signal[100_000::100_000]) ** 2 == pytest.approx(expected, abs=0.01)


def test_a_link_is_at_the_scenes_frequency(load):
    radar = '[[radars]]\npri_s = 1\npulse_width_s = 1e-6\nlink.range_m = "100 km"'
    near, far = (load(f"frequency_hz = {hz}\n{radar}").radars[0] for hz in (1e9, 1e10))
    assert near.facing_snr_db(2e6) - far.facing_snr_db(2e6) == pytest.approx(20)


def test_a_file_as_windows_saves_it_and_people_type_it(load):
    typed = '\ufeffrate_hz = "2 MS/s"\r\n[[radar]]\r\npri_s = "1ms"\r\nsnr_db = "0 dB" # \u00b5\r\n'
    assert load(typed) == load(f"rate_hz = 2e6\n{RADAR}")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("rate = 1e6", "unknown key rate; did you mean rate_hz?"),
        ("[[radars]]\npri = 1", "unknown key radars[1].pri; did you mean pri_s?"),
        (RADAR + 'waveform = {kind = "lfm", bandwith_hz = 1}', "did you mean bandwidth_hz?"),
        ("[[radar]]\npri_s = 1\nsnr_bd = 1", "did you mean snr_db?"),
        (RADAR + 'waveform = "chirp"', "kind 'chirp' is not one of 'plain', 'lfm'"),
        ("[[traffic]]\nsnr_db = 1", "traffic[1].kind is missing"),
        ("[[radars]]\nsnr_db = 1", "radars[1].pri_s is missing"),
        ("[[radars]]\npri_s = 1e-3", "radars[1]: give snr_db or link"),
        ('[[radars]]\npri_s = [1, "2 MHz"]', "radars[1].pri_s: '2 MHz' is not a time"),
        ("[radars]\npri_s = 1", "radars: should be a list; for tables, write [[radars]]"),
        ("rate_hz = 2 MHz", 'a unit needs quotes: rate_hz = "2 MHz"'),
        ("rate_hz =\N{NO-BREAK SPACE}1", "that line holds a no-break space"),
        ("rate_hz = nan", "rate_hz: expected a frequency"),
        ('datatype = "ci12"', "datatype: should be 'cf32_le'"),
        ("version = 2", "version: should be 1, not 2"),
        (RADAR + "pulse_width_s = 1", "pulse_width_s is longer than pri_s"),
        (RADAR + 'offset_hz = "440 MHz"', "outside the band"),
        (RADAR + "burst_period_s = 1", "burst_period_s needs pulses"),
        (RADAR + "pulse_width_s = 1e-9\npulses = 1\nburst_period_s = 1e-9", "two samples apart"),
        ("[[radars]]\npri_s = 1000\nsnr_db = 0", "too long or too wide"),
        ('[[traffic]]\nkind = "psk"\nbaud = 1e11', "too wide"),
        ('[[traffic]]\nkind = "psk"\nbaud = 1e6\npackets.length_s = 1e6', "too long"),
        ('[[traffic]]\nkind = "lte"\noffset_hz = 1e9', "outside the band"),
        (RADAR * 33, "at most 32"),
        ("seed = 1".encode("utf-16"), "save it as UTF-8"),
        ("#\n" * 200_000, "256 KiB at most"),
        ("a." * 50_000 + "a = 1", "4096 characters at most"),
        ("a = " + "[\n" * 5000, "nested too deeply"),
    ],
    ids=lambda value: str(value)[-24:],
)
def test_a_bad_scene_gets_one_line_with_the_cause(load, content, cause):
    with pytest.raises(BadInput, match=rf"^\S*scene.toml: .*{re.escape(cause)}.*\Z"):
        load(content)


def test_the_source_ends_with_the_scene_and_can_seek():
    scene = default_scene().replace(duration_s=0.05, datatype="ci16_le")
    source = SceneSource(scene, block_samples=30_000)
    blocks = list(source.blocks())
    assert [block.end for block in blocks] == [30_000, 60_000, 90_000, 100_000]
    source.seek(95_000)
    assert np.array_equal(next(source.blocks()).samples, blocks[-1].samples)
    assert len(list(islice(SceneSource(default_scene()).blocks(), 5))) == 5


def test_clipping_by_the_datatype_is_announced(load, caplog):
    SceneSource(load(f'datatype = "ci8"\n{RADAR.replace("= 0", "= 50")}'))
    assert "ci8 clips a peak of +20 dBFS" in caplog.text


@pytest.mark.parametrize("example", re.findall(r"```toml\n(.*?)```", MANUAL, re.DOTALL), ids=len)
def test_the_manuals_scenes_render(load, example):
    assert np.isfinite(load(example).render(0, 5000)).all()


def test_the_manual_names_every_key():
    schema = Scene.model_json_schema()
    keys = {key for table in [schema, *schema["$defs"].values()] for key in table["properties"]}
    assert {key for key in keys if not re.search(rf"`{key}\b", MANUAL)} == set()
