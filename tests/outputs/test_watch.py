import io
import json
import signal
import subprocess

import pytest
from rich.console import Console

from lpiwatch.outputs.board import Board
from lpiwatch.outputs.subscriber import Missed, Silent
from support.outputs import HOSTILE_NAME, Maker
from support.service import LPIWATCH, free_port, lpiwatch, wait_until


@pytest.fixture
def start_watch(tmp_path):
    processes = []

    def start(*arguments):
        with (tmp_path / "out").open("w") as out, (tmp_path / "err").open("w") as err:
            processes.append(
                subprocess.Popen([*LPIWATCH, "watch", *arguments], stdout=out, stderr=err)
            )
        return processes[-1], (tmp_path / "out").read_text, (tmp_path / "err").read_text

    yield start
    for process in processes:
        process.kill()
        process.wait()


def test_json_from_two_services_until_both_end(start_outputs, start_watch):
    services = [start_outputs("a", "north"), start_outputs("b", "south")]
    sent = [service.send("detection").model_dump() for service in services]
    endpoints = [service.endpoint for service in services]
    watch, out, err = start_watch(*endpoints, "--json", "--from-start", "--until-end")
    for service in services:
        service.greet(lambda name=service.receiver: name in out())
        service.send("status", final=True)
    assert (watch.wait(60), err()) == (0, "")
    assert [m for m in map(json.loads, out().splitlines()) if m["topic"] == "detection"] == sent


def test_a_pipe_gets_plain_lines_and_trouble_goes_to_standard_error(start_outputs, start_watch):
    outputs, nowhere = start_outputs(receiver=HOSTILE_NAME), f"tcp://127.0.0.1:{free_port()}"
    watch, out, err = start_watch(outputs.endpoint, nowhere)
    outputs.greet(out)
    outputs.make("detection")  # and never sent
    outputs.send("detection")
    wait_until(lambda: f"{nowhere}: silent for" in err() and "PRI 3.5 ms" in out())
    watch.send_signal(signal.SIGINT)
    assert watch.wait(60) == 0 and "Traceback" not in err()
    assert f"{outputs.endpoint}: missed 1 detection message(s), from seq 0" in err()
    assert all(line.startswith("2026") and line.isprintable() for line in out().splitlines())


def test_a_reader_that_has_had_enough_is_no_fault(outputs):
    with subprocess.Popen([*LPIWATCH, "watch", outputs.endpoint], stdout=-1, stderr=-1) as watch:
        watch.stdout.close()
        outputs.greet(lambda: watch.poll() is not None)
        assert watch.returncode == 0 and b"Error" not in watch.stderr.read()


def test_a_bad_endpoint_is_one_line():
    result = lpiwatch("watch", "north")
    assert (result.returncode, len(result.stderr.splitlines())) == (2, 1)


def test_the_table_shows_names_as_text_and_drops_what_is_gone():
    maker, board = Maker(receiver="[red]x\x1b[2J"), Board(["a", "b"])

    def screen():
        console = Console(file=io.StringIO(), width=120)
        console.print(board.render(24))
        return console.file.getvalue()

    for number in range(1, 21):
        board.take("a", maker.make("emitter", emitter=f"E{number}").model_dump())
    board.take("a", maker.make("status", samples_lost=1200).model_dump())
    board.take_notice(Missed("a", "run1", "asp", 3, 41))
    board.take_notice(Silent("b", 5))
    assert "\x1b" not in screen() and len(screen().splitlines()) <= 24
    for words in ("[red]x\\x1b[2J E1 ", "12.04 s", "1,200", "41", "silent", "and 11 more"):
        assert words in screen()
    board.take("a", Maker("run2").make("status").model_dump())
    assert "no emitters" in screen()


@pytest.mark.slow
def test_a_terminal_gets_a_live_table(outputs, tmp_path):
    tmux = ["tmux", "-S", tmp_path / "tmux", "-f", "/dev/null"]

    def screen():
        return subprocess.check_output([*tmux, "capture-pane", "-p"], text=True)

    watch = [*LPIWATCH, "watch", outputs.endpoint]
    subprocess.run([*tmux, "new-session", "-d", "-x80", "-y24", *watch], check=True)
    try:
        outputs.greet(lambda: "north" in screen())
        outputs.send("emitter", period_s=10.0)
        outputs.greet(lambda: "10.00 s" in screen())
        outputs.send("emitter")
        outputs.greet(lambda: "12.04 s" in screen())
        (row,) = [line for line in screen().splitlines() if "E1" in line]
        assert " ".join(row.split()) == "E1 3.5 ms 200 us 2.80025 GHz -12.5 dB 12.04 s 97% now"
        wait_until(lambda: "silent for" in screen())
    finally:
        subprocess.run([*tmux, "kill-server"], check=True)
