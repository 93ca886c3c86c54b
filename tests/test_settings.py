import pytest

from lpiwatch.errors import BadInput
from lpiwatch.settings import DetectionSettings, Layers, Settings, host_and_port, shown_default
from support.docs import assert_section_current, table


@pytest.fixture
def config(tmp_path):
    return tmp_path / "settings.toml"


def test_a_flag_overrides_a_variable_which_overrides_the_file(config, monkeypatch):
    config.write_bytes(b'\xef\xbb\xbfrate = "2 MHz"\r\nworkers = 3\r\nown-scan-period = 12\r\n')
    monkeypatch.setenv("LPIWATCH_RATE", "4M")
    monkeypatch.setenv("LPIWATCH_WORKERS", "5")
    monkeypatch.setenv("LPIWATCH_LOOP", "true")
    settings = Layers({"rate": "8e6"}, config).load()
    assert (settings.rate, settings.workers, settings.own_scan_period) == (8e6, 5, 12)
    assert settings.source_options().loop
    assert not settings.for_detection().source_options().loop


def test_unrelated_and_empty_variables_are_passed_over(monkeypatch):
    monkeypatch.setenv("LPIWATCH_PORT", "tcp://127.0.0.1:80")  # as Kubernetes sets it
    monkeypatch.setenv("LPIWATCH_RATE", "")
    assert Layers({}).load().model_dump() == Settings().model_dump()


@pytest.mark.parametrize(
    ("flags", "variables", "text", "message"),
    [
        ({"speed": "fast"}, {}, "", "^--speed: expected a factor above 0, or max"),
        ({"workers": "0"}, {}, "", "^--workers: .*greater than or equal to 1"),
        ({"http": "host:99999"}, {}, "", "^--http: .*not HOST:PORT"),
        ({"ignore": ("1ms",)}, {}, "", "^--ignore: '1ms' is not a rule"),
        ({"ignore": ("pri=1ms,pri=2ms",)}, {}, "", "^--ignore: .*a condition twice"),
        ({"rate": "1e30"}, {}, "", "^--rate: .*less than or equal to"),
        ({"frequency": "-1e30"}, {}, "", "^--frequency: .*greater than or equal to"),
        ({"gain": "1e308"}, {}, "", "^--gain: .*less than or equal to 200"),
        ({}, {}, 'journal = "~results/a.jsonl"', "journal: '~results' is no known home folder"),
        ({}, {"LPIWATCH_RATE": "2,4M"}, "", "^LPIWATCH_RATE: .*ambiguous"),
        ({}, {}, "wrokers = 2", "settings.toml: unknown key wrokers; did you mean workers"),
    ],
)
def test_an_error_names_where_the_value_came_from(
    config, monkeypatch, flags, variables, text, message
):
    config.write_text(text)
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    with pytest.raises(BadInput, match=message):
        Layers(flags, config).load()


@pytest.mark.parametrize(("typed", "speed"), [("max", "max"), ("MAX", "max"), ("2.5x", 2.5)])
def test_speed(typed, speed):
    assert Settings(speed=typed).speed == speed


@pytest.mark.parametrize(
    ("typed", "parts"),
    [("8080", ("127.0.0.1", 8080)), (":1", ("127.0.0.1", 1)), ("[::1]:80", ("::1", 80))],
)
def test_an_address_without_a_host_is_loopback(typed, parts):
    assert host_and_port(typed) == parts


def test_rules_add_up_and_follow_the_file_unless_it_is_broken(config, caplog):
    config.write_text("")
    layers = Layers({"ignore": ("pri=1ms,frequency=1.2G..1.3G",)}, config)
    (flagged,) = layers.load().ignore
    assert (flagged.pri, flagged.frequency) == (1e-3, (1.2e9, 1.3e9))

    config.write_text('[[ignore]]\npri = "2 ms"')
    assert [rule.pri for rule in layers.ignore_rules()] == [2e-3, 1e-3]
    config.write_text("[[ignore]]\npri = ")
    assert [rule.pri for rule in layers.ignore_rules()] == [2e-3, 1e-3]
    assert "stay as they were" in caplog.text


def test_the_settings_reference_is_current():
    shared = DetectionSettings.model_fields
    own = {name: field for name, field in Settings.model_fields.items() if name not in shared}
    lines = []
    for heading, fields in (("Of `run` and `detect`", shared), ("Of `run` alone", own)):
        rows = [
            (
                f"`{name}`",
                field.title.replace("|", " or ") or "true or false",
                shown_default(name),
                field.description,
            )
            for name, field in fields.items()
        ]
        lines += [f"## {heading}", "", *table(("Key", "Value", "Default", "Meaning"), rows), ""]
    assert_section_current("settings.md", "settings", lines)
