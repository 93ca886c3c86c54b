"""The image, built with buildah on a base from debootstrap, and run as the Compose file runs it."""

import json
import os
import ssl
import stat
import subprocess
import urllib.error
import urllib.request
from contextlib import suppress

import psutil
import pytest
import yaml

from support.deploy import DEPLOY, ROOT, needs, output_of
from support.service import free_port, wait_until

pytestmark = pytest.mark.slow


def make_base(buildah, folder):
    """Use the Debian mirror that this machine uses."""
    targets = output_of("apt-get", "indextargets", "--format", "$(RELEASE) $(REPO_URI)")
    mirrors = dict(line.split() for line in targets.splitlines())
    release = min(mirrors, key=len)  # not its -updates or -security
    output_of("debootstrap", "--variant=minbase", release, folder, mirrors[release])
    for package in folder.glob("var/cache/apt/archives/*.deb"):
        package.unlink()
    container = output_of(*buildah, "from", "scratch").strip()
    output_of(*buildah, "add", container, folder, "/")
    output_of(*buildah, "commit", "--rm", container, "localhost/base")


@pytest.fixture(scope="module")
def buildah(tmp_path_factory):
    """The command, with storage of its own that holds the image and a container `app` of it."""
    needs("buildah", "debootstrap", root=True)
    folder = tmp_path_factory.mktemp("image")
    command = ["buildah", "--storage-driver=vfs", f"--root={folder}/r", f"--runroot={folder}/run"]
    try:
        make_base(command, folder / "base")
        # Trust the certificates that this machine trusts, in case it has a package mirror.
        trusted = os.environ.get("PIP_CERT") or ssl.get_default_verify_paths().cafile
        output_of(
            *command,
            *("bud", "--isolation=chroot", "--format=docker", "--pull-never", "--tag=lpiwatch"),
            *("--build-arg=BASE=localhost/base", "--build-arg=PIP_CERT=/run/trusted.crt"),
            f"--volume={trusted}:/run/trusted.crt:ro",
            ROOT,
        )
        output_of(*command, "from", "--pull-never", "--name=app", "localhost/lpiwatch")
        yield command
    finally:  # gigabytes
        subprocess.run([*command, "rm", "--all"], capture_output=True)
        subprocess.run([*command, "rmi", "--all", "--force"], capture_output=True)


def http_status(port, path, token=None):
    headers = {"Authorization": f"Bearer {token}"} if token else {}
    request = urllib.request.Request(f"http://127.0.0.1:{port}{path}", headers=headers)
    try:
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as reply:
            return reply.status
    except urllib.error.HTTPError as error:
        return error.code
    except OSError:
        return None


def test_the_image_does_its_main_job_with_the_credentials_of_compose(buildah, tmp_path):
    services = yaml.safe_load((DEPLOY / "compose.yaml").read_text())["services"]
    image = json.loads(output_of(*buildah, "inspect", "--type=image", "lpiwatch"))
    config = image["Docker"]["config"]

    def run(*command, flags=()):
        return [*buildah, "run", "--isolation=chroot", *flags, "app", "--", *command]

    assert output_of(*run("id", "-u")).strip() == "10001"

    volumes = []
    for name, place in (volume.split(":") for volume in services["credentials"]["volumes"]):
        (tmp_path / name).mkdir(mode=0o755)
        volumes.append(f"--volume={tmp_path / name}:{place}")
    provide = run(*services["credentials"]["entrypoint"], flags=["--user=0:0", *volumes])
    output_of(*provide)
    token, password = (
        next((tmp_path / f"{n}-secrets").iterdir()) for n in ("prometheus", "grafana")
    )
    made = token.read_text(), password.read_text()
    output_of(*provide)
    assert (token.read_text(), password.read_text()) == made
    assert len(made[1]) >= 32
    for path, owner in ((token, 65534), (password, 472)):
        assert (path.stat().st_uid, stat.S_IMODE(path.stat().st_mode)) == (owner, 0o400)

    # A chroot shares this machine's network, so the ports move to loopback.
    iq, publish, port = (
        f"tcp://127.0.0.1:{free_port()}",
        f"tcp://127.0.0.1:{free_port()}",
        free_port(),
    )
    variables = services["lpiwatch"]["environment"] | {
        "LPIWATCH_SOURCE": iq,
        "LPIWATCH_RECEIVER": "main",
        "LPIWATCH_PUBLISH": publish,
        "LPIWATCH_HTTP": f"127.0.0.1:{port}",
    }
    flags = [f"{volumes[0]}:ro", *(f"--env={name}={value}" for name, value in variables.items())]
    health_check = run(*config["Healthcheck"]["Test"][1:], flags=flags)
    assert subprocess.run(health_check, capture_output=True).returncode == 1

    scene = output_of(*run("find", "/opt/lpiwatch/lib", "-name", "default_scene.toml")).strip()
    commands = {
        "service": [*config["Entrypoint"], *config["Cmd"]],
        "sender": ["lpiwatch", "send", scene, iq, "--keys=/keys/clients/receiver"],
        "watcher": ["lpiwatch", "watch", publish, "--json", "--keys=/keys/clients/console"],
    }
    started = []

    def start(name):
        with (tmp_path / name).open("w") as log:
            command = run(*commands[name], flags=flags)
            started.append(subprocess.Popen(command, stdout=log, stderr=log))

    def wait_for(condition):
        wait_until(condition, 240, (tmp_path / "service").read_text)

    try:
        start("service")
        wait_for(lambda: http_status(port, "/healthz") == 200)
        output_of(*health_check)
        assert http_status(port, "/readyz") == 503  # no sender yet
        start("watcher")
        start("sender")
        wait_for(lambda: http_status(port, "/readyz") == 200)
        wait_for(lambda: '"detection"' in (tmp_path / "watcher").read_text())
        assert http_status(port, "/metrics") == 401
        assert http_status(port, "/metrics", made[0]) == 200
        assert output_of(*run("find", "/var/cache/lpiwatch", "-type", "f"))
    finally:
        for process in started:
            for member in psutil.Process(process.pid).children(recursive=True)[::-1]:
                with suppress(psutil.NoSuchProcess):
                    member.kill()
            process.wait(60)
