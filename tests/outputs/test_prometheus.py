"""The files in deploy/, with the real Prometheus."""

import json
import math
import re
import shutil
import subprocess
import urllib.parse
import urllib.request
from contextlib import suppress

import pytest
import yaml

from lpiwatch.transport.keys import make_keys
from support.docs import ROOT
from support.outputs import HOSTILE_NAME
from support.pulse_trains import radar_in_noise, write_capture
from support.service import free_port

pytestmark = pytest.mark.slow

DEPLOY = ROOT / "deploy"
DASHBOARD = json.loads((DEPLOY / "grafana/dashboards/lpiwatch.json").read_text())


def test_each_alert_fires_when_it_should_and_not_before():
    subprocess.run(["promtool", "test", "rules", DEPLOY / "prometheus/alerts_test.yml"], check=True)


def test_the_metrics_follow_the_conventions(start_outputs):
    outputs = start_outputs(receiver=HOSTILE_NAME)
    outputs.telemetry()
    outputs.dwell()
    metrics = outputs.get("/metrics")[1].encode()
    subprocess.run(["promtool", "check", "metrics"], input=metrics, check=True)


def test_the_dashboard_uses_the_provisioned_data_source():
    provisioned = (DEPLOY / "grafana/provisioning/datasources/prometheus.yml").read_text()
    users = DASHBOARD["panels"] + DASHBOARD["templating"]["list"]
    assert {user["datasource"]["uid"] for user in users} == {
        source["uid"] for source in yaml.safe_load(provisioned)["datasources"]
    }


def test_every_query_has_data_from_a_running_service(start_service, tmp_path):
    make_keys(tmp_path, [])
    capture = write_capture(tmp_path / "north", radar_in_noise(20))
    service = start_service(capture, "--loop", "--keys", tmp_path / "service")
    folder = shutil.copytree(DEPLOY / "prometheus", tmp_path / "prometheus")
    config = yaml.safe_load((folder / "prometheus.yml").read_text())
    (job,) = config["scrape_configs"]
    job["authorization"]["credentials_file"] = str(tmp_path / "service/http-token")
    job["static_configs"] = [{"targets": [service.address]}]
    config["global"]["scrape_interval"] = "2s"
    (folder / "prometheus.yml").write_text(yaml.safe_dump(config))
    address = f"127.0.0.1:{free_port()}"

    def api(path, **query):
        url = f"http://{address}/api/v1/{path}?{urllib.parse.urlencode(query)}"
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url) as response:
            return json.load(response)["data"]

    def has_data(expression):
        for variable, value in {
            "$receiver": "north",
            "$__rate_interval": "1m",
            "$__range": "1h",
        }.items():
            expression = expression.replace(variable, value)
        series = api("query", query=expression)["result"]
        return bool(series) and all(math.isfinite(float(one["value"][1])) for one in series)

    def receivers():
        metric, label = re.findall(r"\w+", DASHBOARD["templating"]["list"][0]["query"])[1:]
        with suppress(OSError):  # until it has started
            return api(f"label/{label}/values", **{"match[]": metric})

    command = ["prometheus", "--config.file=prometheus.yml", f"--web.listen-address={address}"]
    with subprocess.Popen([*command, "--storage.tsdb.path=data"], cwd=folder) as prometheus:
        try:
            assert service.wait_until(receivers) == ["north"]
            queries = [t["expr"] for panel in DASHBOARD["panels"] for t in panel["targets"]]
            rules = [rule for group in api("rules")["groups"] for rule in group["rules"]]
            selectors = re.findall(
                r"lpiwatch_\w+(?:\{[^}]*\})?", " ".join(r["query"] for r in rules)
            )
            assert len(queries) > 20 and len(selectors) > 10
            for query in queries + selectors:
                print(query)
                service.wait_until(lambda query=query: has_data(query))
            for rule in rules:
                assert api("query", query=rule["query"])["resultType"] == "vector"
            assert not has_data('ALERTS{alertstate="firing"}')
        finally:
            prometheus.terminate()
