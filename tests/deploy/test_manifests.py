"""Each file in deploy/, checked by its own tool and against the service's settings."""

import json
import re
import subprocess
import tomllib

import pytest
import yaml
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from lpiwatch.settings import Settings, variable_name
from lpiwatch.transport.sockets import check_endpoint
from support.deploy import DEPLOY, ROOT, needs, output_of


def settings_of(variables):
    """Every variable must be a real setting with a valid value, and no port may be open."""
    names = {variable_name(name): name for name in Settings.model_fields}
    settings = Settings(**{names[key]: value for key, value in variables.items()})
    assert settings.keys is not None
    assert not settings.open
    check_endpoint(settings.publish, settings.access())
    check_endpoint(settings.source, settings.access())
    return settings


def test_the_lock_file_pins_every_dependency():
    lines = (DEPLOY / "requirements.lock").read_text().splitlines()
    pins = [Requirement(line) for line in lines if not line.startswith("#")]
    assert all(re.fullmatch(r"==[\w.]+", str(pin.specifier)) and not pin.url for pin in pins)
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    for wanted in map(Requirement, project["dependencies"]):
        versions = [
            str(pin.specifier)[2:] for pin in pins if pin.name == canonicalize_name(wanted.name)
        ]
        assert versions, f"{wanted} is not in the lock file; its first lines say how to renew it"
        assert all(version in wanted.specifier for version in versions)


@pytest.mark.slow
def test_compose():
    needs("docker-compose")
    config = output_of("docker-compose", "--file", DEPLOY / "compose.yaml", "config")
    services = yaml.safe_load(config)["services"]
    settings_of(services["lpiwatch"]["environment"])
    ports = [port for service in services.values() for port in service.get("ports", [])]
    assert len(ports) == 5
    assert all("127.0.0.1" in json.dumps(port) for port in ports)
    assert "GF_SECURITY_ADMIN_PASSWORD" not in services["grafana"]["environment"]
    scrape = yaml.safe_load((DEPLOY / "prometheus/prometheus.yml").read_text())["scrape_configs"][0]
    assert scrape["static_configs"][0]["targets"] == ["lpiwatch:7580"]
    assert scrape["authorization"]["credentials_file"] == "/run/secrets/lpiwatch-token"


@pytest.mark.slow
def test_systemd(tmp_path):
    needs("systemd-analyze")
    text = (DEPLOY / "systemd/lpiwatch.service").read_text()
    variables = dict(re.findall(r"^Environment=(\w+)=(.*)$", text, re.MULTILINE))
    assert variables.pop("LPIWATCH_CACHE_DIR") == "%C/lpiwatch"
    settings_of(variables)
    unit = tmp_path / "lpiwatch.service"
    unit.write_text(text.replace("/opt/lpiwatch/bin/lpiwatch", "/bin/true"))  # it must exist
    verdict = subprocess.run(["systemd-analyze", "verify", unit], capture_output=True, text=True)
    assert verdict.returncode == 0, verdict.stderr
    assert "lpiwatch" not in verdict.stderr  # an unknown key is only a warning
    output_of("systemd-analyze", "security", "--offline=true", "--threshold=25", unit)


@pytest.mark.slow
def test_kubernetes():
    needs("kustomize")
    validator = pytest.importorskip("kubernetes_validate", reason="needs the `lint` extra")
    assert "PodMonitor" in output_of("kustomize", "build", DEPLOY / "kubernetes/monitoring")
    objects = {}
    for item in yaml.safe_load_all(output_of("kustomize", "build", DEPLOY / "kubernetes")):
        validator.validate(item, validator.latest_version(), strict=True)
        objects[item["kind"], item["metadata"]["name"]] = item
    for receiver in ("north", "south"):
        name = f"lpiwatch-{receiver}"
        pod, service = objects["Deployment", name]["spec"]["template"], objects["Service", name]
        assert service["spec"]["publishNotReadyAddresses"]
        assert service["spec"]["selector"] == pod["metadata"]["labels"]
        assert receiver in service["spec"]["selector"].values()
        container = pod["spec"]["containers"][0]
        variables = objects["ConfigMap", container["envFrom"][0]["configMapRef"]["name"]]["data"]
        settings = settings_of(variables)
        assert settings.receiver == receiver
        mounts = {mount["mountPath"] for mount in container["volumeMounts"]}
        assert {str(settings.keys), str(settings.journal.parent), "/var/cache/lpiwatch"} <= mounts
        volumes = {volume["name"]: volume for volume in pod["spec"]["volumes"]}
        assert volumes["keys"]["secret"]["secretName"] == "lpiwatch-keys"
        assert volumes["state"]["persistentVolumeClaim"]["claimName"] == name
        assert ("PersistentVolumeClaim", name) in objects
