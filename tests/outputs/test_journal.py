import itertools
import json
import resource
import subprocess
import sys
import threading

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lpiwatch.errors import BadInput
from lpiwatch.outputs import archive, journal
from lpiwatch.outputs.journal import Journal, parse_record, read_journal, rotated_files
from support.outputs import HOSTILE_NAME, Maker
from support.service import wait_until


def write(path, maker, count, rotate_bytes=10**9, keep_files=100, topics=("detection",)):
    records = [maker.make(t).model_dump() for t in itertools.islice(itertools.cycle(topics), count)]
    kept = Journal(path, rotate_bytes, keep_files)
    for record in records:
        kept.add(record)
    wait_until(lambda: not kept.waiting)
    kept.close()
    return records


def test_holds_the_published_maps_one_per_line(start_outputs, tmp_path):
    outputs = start_outputs(receiver=HOSTILE_NAME, journal=tmp_path / "new" / "journal.jsonl")
    sent = [outputs.send(topic).model_dump() for topic in ("detection", "emitter", "asp", "status")]
    outputs.close()
    lines = (tmp_path / "new" / "journal.jsonl").read_text().splitlines()
    assert [json.loads(line) for line in lines] == sent[:3]


def test_rotates_and_keeps_the_newest_files(tmp_path):
    path, maker = tmp_path / "journal", Maker()
    (tmp_path / "journal.1").write_text("someone else's")
    records = write(path, maker, 30, rotate_bytes=3000) + write(path, maker, 30, rotate_bytes=3000)
    assert list(read_journal(path)) == records
    assert all(2000 < file.stat().st_size <= 3000 for file in rotated_files(path))

    records += write(path, maker, 30, rotate_bytes=3000, keep_files=2)
    left = list(read_journal(path))
    assert len(rotated_files(path)) == 2 and left == records[-len(left) :] and len(left) > 10
    assert (tmp_path / "journal.1").exists()


@settings(max_examples=25)
@given(cut=st.integers(0, 1500))
def test_a_file_cut_anywhere_opens_with_every_complete_record(tmp_path_factory, cut):
    path, maker = tmp_path_factory.mktemp("cut") / "journal", Maker()
    records = write(path, maker, 3)
    data = path.read_bytes()
    path.write_bytes(data[:cut])
    complete = records[: data[: cut + 1].count(b"\n")]
    assert list(read_journal(path)) == complete
    later = write(path, maker, 1)
    assert [json.loads(line) for line in path.read_bytes().splitlines()] == complete + later


@given(st.binary() | st.text().map(str.encode) | st.just(b"[" * 60_000))
def test_any_line_is_a_record_or_none(line):
    assert parse_record(line) is None or isinstance(parse_record(line)["seq"], int)


def test_a_journal_saved_by_an_editor_is_continued(tmp_path):
    path, maker = tmp_path / "journal", Maker()
    records = write(path, maker, 2)
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n").rstrip())
    records += write(path, maker, 1)
    assert list(read_journal(path)) == records


def test_refuses_what_is_not_its_own(tmp_path):
    capture = tmp_path / "capture.sigmf-meta"
    capture.write_text('{"global": {}}')
    with pytest.raises(BadInput, match="not a journal"):
        Journal(capture, 10**6, 1)
    assert capture.read_text() == '{"global": {}}'
    with pytest.raises(BadInput, match="Is a directory"):
        Journal(tmp_path, 10**6, 1)
    first = Journal(tmp_path / "journal", 10**6, 1)
    with pytest.raises(BadInput, match="another running service"):
        Journal(tmp_path / "journal", 10**6, 1)
    first.close()


def test_a_deleted_journal_is_made_again(start_outputs, tmp_path):
    outputs = start_outputs(journal=tmp_path / "journal")
    (tmp_path / "journal").unlink()
    outputs.send("detection")
    outputs.close()
    assert [record["seq"] for record in read_journal(tmp_path / "journal")] == [0]


def test_a_full_disk_is_shown_and_publishing_goes_on(start_outputs, plain_subscriber, monkeypatch):
    monkeypatch.setattr(journal, "MAX_WAITING", 3)
    outputs = start_outputs(journal="/dev/full")
    socket = plain_subscriber(outputs.endpoint)
    outputs.greet(lambda: socket.poll(50))
    for _ in range(5):
        outputs.send("detection")
    assert (
        len(
            [
                t
                for t in iter(lambda: socket.poll(500) and socket.recv_multipart()[0], 0)
                if t == b"detection"
            ]
        )
        == 5
    )
    wait_until(lambda: outputs.sink.problems() == ["journal: No space left on device"])
    metrics = outputs.get("/metrics")[1]
    assert 'lpiwatch_journal_failing{receiver="north"} 1' in metrics
    assert 'lpiwatch_journal_dropped_records_total{receiver="north"} 2' in metrics


def test_records_wait_until_there_is_room_again(tmp_path):
    """The kernel's limit on a file's size cuts a write short, as a disk does when it fills."""
    program = """if True:
        import pathlib, sys
        from lpiwatch.outputs.journal import Journal
        kept = Journal(pathlib.Path(sys.argv[1]), 10**9, 1)
        for line in sys.stdin:
            for seq in range(*map(int, line.split())):
                kept.add({"topic": "asp", "seq": seq, "padding": "x" * 100})
            print(kept.waiting, kept.failure, flush=True)
    """
    path = tmp_path / "journal"
    with subprocess.Popen(
        [sys.executable, "-B", "-c", program, path], stdin=-1, stdout=-1, text=True, bufsize=1
    ) as child:

        def add(first=0, end=0):
            print(first, end, file=child.stdin)
            return child.stdout.readline().strip()

        add()
        resource.prlimit(child.pid, resource.RLIMIT_FSIZE, (1000, -1))
        add(0, 20)
        wait_until(lambda: add() == "13 File too large")
        wait_until(lambda: path.read_bytes().endswith(b"}\n"))
        resource.prlimit(child.pid, resource.RLIMIT_FSIZE, (-1, -1))
        wait_until(lambda: add() == "0 None")
    assert [json.loads(line)["seq"] for line in path.read_text().splitlines()] == list(range(20))


def test_a_hung_disk_holds_nobody_up(tmp_path, monkeypatch):
    released = threading.Event()
    append = Journal._append
    monkeypatch.setattr(Journal, "_append", lambda *a: released.wait() and append(*a))
    kept = Journal(tmp_path / "journal", 10**9, 1)
    for seq in range(2500):
        kept.add({"topic": "asp", "seq": seq})
    assert kept.failure == "the disk is too slow"
    released.set()
    wait_until(lambda: kept.written == 2500 and kept.failure is None)
    kept.close()


def test_the_pipeline_is_told_of_records_that_are_not_yet_written(
    start_outputs, tmp_path, monkeypatch
):
    released = threading.Event()
    append = Journal._append
    monkeypatch.setattr(Journal, "_append", lambda *a: released.wait() and append(*a))
    outputs = start_outputs(journal=tmp_path / "journal")
    outputs.send("detection")
    assert outputs.sink.saving()
    released.set()
    wait_until(lambda: not outputs.sink.saving())
    assert len(list(read_journal(tmp_path / "journal"))) == 1


def test_a_search_finds_what_a_plain_filter_does(tmp_path, monkeypatch):
    monkeypatch.setattr(archive, "_CHUNK_BYTES", 1500)
    monkeypatch.setattr(archive, "PAGE", 7)
    path, records = tmp_path / "journal", []
    for run in ("a", "ab", "b"):
        maker = Maker(run, receiver='","run":"a",')
        records += write(path, maker, 60, 8000, topics=("detection", "emitter", "detection", "asp"))
    past = archive.Archive("now", path)
    for run, topic, seq in itertools.product(("a", "ab", "b", "c"), journal.TOPICS, (0, 9, 29, 30)):
        wanted = [r for r in records if (r["run"], r["topic"]) == (run, topic) and r["seq"] >= seq]
        assert past.page(run, topic, seq) == wanted[:7]
