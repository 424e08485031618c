import shutil

import dask.config
import pytest

from tests.helpers import edit, plant, results_of
from tests.run.processes import Cluster


@pytest.fixture
def cluster(tmp_path, processes):
    with Cluster(tmp_path, processes) as started:
        yield started


def statuses(folder):
    return [(record["id"], record["status"], record["ran_on"]) for record in results_of(folder)]


def test_killing_one_of_two_workers_loses_nothing(cli, tiny, tmp_path, cluster, processes):
    fault = "case $id in *lanes=4*) echo mismatch; exit;; esac"
    plant(tiny, "run", f'[ "$WORKER" = doomed ] && touch {tmp_path}/stuck && sleep 600; {fault}')
    cli("sample", "--budget", "40", "--out", tmp_path / "plan.json", root=tiny)
    cli("run", tmp_path / "plan.json", "--out", tmp_path / "local", root=tiny)
    doomed, _ = cluster.add_worker("doomed", "--no-nanny"), cluster.add_worker("steady")
    cluster.wait_for(2)
    words = ["--root", tiny, "run", tmp_path / "plan.json", "--out", tmp_path / "spread"]
    run = processes.start(*words, "--scheduler", cluster.address)
    processes.wait_until((tmp_path / "stuck").exists)
    doomed.kill()
    assert run.wait() == 1
    assert statuses(tmp_path / "spread") == statuses(tmp_path / "local")


def test_a_killed_client_leaves_nothing_on_the_workers(tiny, tmp_path, cluster, processes):
    def leftovers():
        # Python keeps one resource tracker for as long as the Dask worker lives.
        running = []
        for process in processes.alive():
            is_dasks = process.pid in (cluster.scheduler.pid, worker.pid)
            if not is_dasks and "resource_tracker" not in str(process.info["cmdline"]):
                running.append(process)
        return running + list((tmp_path / "only").rglob("ck-matrix-*"))

    plant(tiny, "run", f"touch {tmp_path}/stuck; sleep 600")
    worker = cluster.add_worker("only", "--no-nanny")
    run = processes.start("--root", tiny, "daily", "--scheduler", cluster.address)
    processes.wait_until((tmp_path / "stuck").exists)
    assert leftovers()
    run.kill()
    processes.wait_until(lambda: not leftovers())


@pytest.fixture
def with_devices(tiny):
    """The axis `order` stands in for GPUs, and only `forward` is at hand."""
    matrix = tiny / "matrix" / "matrix.yaml"
    edit(matrix, "values: [forward, backward]", "values: [forward, backward]\n    device: true")
    edit(matrix, "    settings:", "    settings:\n      devices: [{arch: forward}]")
    return tiny


def test_a_target_runs_where_its_device_is_and_needs_no_shared_files(cli, with_devices, tmp_path, cluster):
    plant(with_devices, "build", f"echo $WORKER >> {tmp_path}/builders; sleep 0.1")
    plant(with_devices, "run", f"echo $WORKER $PWD >> {tmp_path}/runners")
    cluster.add_worker("plain"), cluster.add_worker("gpu", "--resources", "forward=1")
    cluster.wait_for(2)
    result = cli(
        "daily", "--op", "sum", "--scheduler", cluster.address, "--out", tmp_path / "out", root=with_devices
    )
    assert result.exit_code == 0
    assert "No worker has the resource backward" in result.stderr
    assert {(record["order"], record["status"]) for record in results_of(tmp_path / "out")} == {
        ("forward", "passed"),
        ("backward", "built"),
    }
    assert set((tmp_path / "builders").read_text().split()) == {"plain", "gpu"}
    assert all(
        line.startswith(f"gpu {tmp_path}/gpu/") for line in (tmp_path / "runners").read_text().splitlines()
    )


def test_does_not_wait_for_ever_when_workers_are_lost(cli, with_devices, tmp_path, cluster):
    words = ["daily", "--op", "scan", "--scheduler", cluster.address, "--out", tmp_path / "out"]
    with dask.config.set({"ck-matrix.patience": 1}):
        assert "no worker joined" in cli(*words, root=with_devices).stderr
        gpu, plain = (
            cluster.add_worker("gpu", "--no-nanny", "--resources", "forward=1"),
            cluster.add_worker("plain", "--no-nanny"),
        )
        cluster.wait_for(2)
        shutil.copy(with_devices / "kernel.sh", tmp_path)
        plant(with_devices, "run", f'[ "$WORKER" = gpu ] && kill -9 {gpu.pid} && sleep 600')
        result = cli(*words, root=with_devices)
        assert result.exit_code == 0
        assert "No worker has the resource forward" in result.stderr

        shutil.copy(tmp_path / "kernel.sh", with_devices)
        plant(with_devices, "run", f"kill -9 {plain.pid}; sleep 600")
        result = cli(*words, root=with_devices)
        assert result.exit_code == 1
        assert "because the cluster has had no worker for 1 s" in result.stdout


def test_a_workers_complaint_and_a_bad_address_are_clear_errors(cli, tiny, cluster):
    cluster.add_worker("plain", "--no-nanny")
    edit(tiny / "matrix" / "matrix.yaml", "build: [sh,", "build: [no-such-compiler,")
    result = cli("daily", "--scheduler", cluster.address, root=tiny)
    assert result.exit_code == 2
    assert "the program 'no-such-compiler' was not found" in result.stderr
    result = cli("daily", "--scheduler", "nonsense://127.0.0.1", root=tiny)
    assert result.exit_code == 2
    assert "cannot reach the scheduler" in result.stderr


def test_a_pytest_suite_runs_on_workers_that_lack_its_files(cli, adopted, tmp_path, cluster):
    edit(adopted / "library.py", "# FAULT", "assert size != 17")
    cli("daily", "--tier", "weekly", "--out", tmp_path / "local", root=adopted)
    cluster.add_worker("only", "--no-nanny")
    cluster.wait_for(1)
    words = ["daily", "--tier", "weekly", "--scheduler", cluster.address, "--out", tmp_path / "spread"]
    assert cli(*words, root=adopted).exit_code == 1
    assert statuses(tmp_path / "spread") == statuses(tmp_path / "local")
