"""`detect --dask` with a real scheduler and workers."""

import subprocess

import psutil
import pytest

from support.pulse_trains import json_lines, radar_in_noise, results, write_capture
from support.service import LPIWATCH, lpiwatch, wait_until

distributed = pytest.importorskip("distributed", reason="needs the dask extra")
pytestmark = pytest.mark.slow


def test_a_cluster_that_loses_a_worker_gives_the_local_results(tmp_path):
    for seed in range(6):
        write_capture(tmp_path / f"part{seed}", radar_in_noise(3.5, seed=seed))
    (tmp_path / "part3.sigmf-meta").write_text("{")
    local = lpiwatch("detect", ".", "--json", "--workers", 1, cwd=tmp_path)

    with distributed.LocalCluster(
        n_workers=2, threads_per_worker=2, host="127.0.0.1", dashboard_address=None
    ) as cluster:
        command = [*LPIWATCH, "detect", ".", "--json", "--dask", cluster.scheduler_address]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        with subprocess.Popen(command, cwd=tmp_path, **pipes) as detect:
            workers = cluster.scheduler.workers
            busy = wait_until(lambda: [w for w in list(workers.values()) if w.processing])[0]
            psutil.Process(cluster.workers[busy.name].pid).kill()
            stdout, stderr = detect.communicate(timeout=300)

    assert results(json_lines(stdout)) == results(json_lines(local.stdout))
    assert len({message["receiver"] for message in json_lines(stdout)}) == 5
    assert (detect.returncode, local.returncode) == (2, 2)
    assert "part3" in stderr
