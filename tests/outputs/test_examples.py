"""The subscribers in the docs, run as they stand there but for the port."""

import json
import re
import subprocess
import sys
from contextlib import ExitStack

import pytest

from lpiwatch.pipeline.messages import TOPICS
from lpiwatch.settings import DEFAULT_PUBLISH
from lpiwatch.transport.keys import make_keys
from support.docs import ROOT
from support.outputs import CLOCK
from support.service import wait_until

PAGE = (ROOT / "docs/consoles.md").read_text()
TYPED, PLAIN, KEYS = re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL)
(NODE,) = re.findall(r"```js\n(.*?)```", PAGE, re.DOTALL)


@pytest.fixture
def start_example(tmp_path):
    """Start an example, and return a function that reads its output so far."""
    with ExitStack() as running:

        def start(program, name, source, endpoint):
            (tmp_path / name).write_text(source.replace(DEFAULT_PUBLISH, endpoint))
            output = tmp_path / f"{name}.out"
            with output.open("w") as file:
                process = subprocess.Popen([*program, name], cwd=tmp_path, stdout=file)
            running.enter_context(process)
            running.callback(process.kill)
            return output.read_text

        yield start


def test_the_plain_subscriber_with_keys(start_outputs, start_example, tmp_path):
    assert len(PLAIN.splitlines()) <= 15 and "lpiwatch" not in PLAIN
    make_keys(tmp_path / "keys", ["console"])
    outputs = start_outputs(keys=tmp_path / "keys" / "service")
    source = PLAIN.replace("socket.connect", KEYS + "socket.connect")
    output = start_example([sys.executable], "plain.py", source, outputs.endpoint)
    outputs.greet(lambda: outputs.send("detection") and outputs.send("asp") and "asp" in output())
    assert set(output().splitlines()) == {"detection E1 0.0035", "asp E1 12s"}


@pytest.mark.slow
def test_both_python_subscribers_on_the_default_scene(start_service, start_example):
    service = start_service("--speed", "3")
    outputs = [
        start_example([sys.executable, "-u"], name, source, service.endpoint)
        for name, source in (("plain.py", PLAIN), ("typed.py", TYPED))
    ]
    for output in outputs:
        service.wait_until(lambda output=output: re.search(r"asp E\d+ \d+s", output()))
        assert "detection E1 " in output()
    received = outputs[0]().count("detection")
    service.wait_until(lambda: service.metric("lpiwatch_detections_total") >= received)
    assert service.metric("lpiwatch_asp_labels_total") >= 1


@pytest.mark.slow
def test_the_node_subscriber_decodes_every_topic(outputs, start_example, tmp_path):
    install = re.search(r"`(npm install [^`]+)`", PAGE)[1].split()
    subprocess.run([*install, "--prefix", tmp_path, "--ignore-scripts", "--no-audit"], check=True)
    output = start_example(["node"], "subscriber.mjs", NODE, outputs.endpoint)
    outputs.greet(output)
    sent = [outputs.send("detection", sample_start=2**52 + 1, pri_levels_s=[1e-3, 2.5e-3])]
    sent += [outputs.send(topic) for topic in TOPICS]
    sent += [outputs.send("status", time=None, final=True)]
    wait_until(lambda: output().endswith('"final":true}\n'))
    lines = [line.split(" ", 2) for line in output().splitlines()[-len(sent) :]]
    assert [(topic, time, json.loads(body)) for topic, time, body in lines] == [
        (m.topic, str(CLOCK.epoch_ns) if m.time else "null", m.model_dump()) for m in sent
    ]
