import json
import shutil

import dask.config
import pytest

from tests.helpers import edit, plant, results_of


class Cluster:
    """A real scheduler and real workers, on the loopback address."""

    def __init__(self, folder, processes):
        self.folder, self.processes = folder, processes
        file = folder / "scheduler.json"
        words = ["--host", "127.0.0.1", "--port", "0", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        self.scheduler = processes.start(
            "scheduler", *words, "--scheduler-file", file, module="dask", cwd=folder
        )
        processes.wait_until(lambda: file.exists() and file.read_text().endswith("}"))
        self.address = json.loads(file.read_text())["address"]

    def add_worker(self, name, *words):
        (self.folder / name).mkdir()
        local = [
            "--host",
            "127.0.0.1",
            "--no-dashboard",
            "--dashboard-address",
            "127.0.0.1:0",
            "--nthreads",
            "1",
        ]
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("CK_MATRIX_CACHE", str(self.folder / name / "cache"))
            patch.setenv("WORKER", name)
            own = ["--local-directory", self.folder / name, *local, *words]
            return self.processes.start("worker", self.address, *own, module="dask", cwd=self.folder / name)

    def wait_for(self, workers):
        from distributed import Client

        with Client(self.address) as client:
            client.wait_for_workers(workers, timeout=90)


@pytest.fixture
def cluster(tmp_path, processes):
    yield Cluster(tmp_path, processes)
    for process in reversed(processes.started):
        process.terminate()
        process.wait()


def statuses(folder):
    return [(one["id"], one["status"], one["ran_on"]) for one in results_of(folder)]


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
        others = [own for own in processes.alive() if own.pid not in (cluster.scheduler.pid, worker.pid)]
        running = [own for own in others if "resource_tracker" not in str(own.info["cmdline"])]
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
    assert {(one["order"], one["status"]) for one in results_of(tmp_path / "out")} == {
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
        assert (result.exit_code, "No worker has the resource forward" in result.stderr) == (0, True)

        shutil.copy(tmp_path / "kernel.sh", with_devices)
        plant(with_devices, "run", f"kill -9 {plain.pid}; sleep 600")
        result = cli(*words, root=with_devices)
        assert (result.exit_code, "because the cluster has had no worker for 1 s" in result.stdout) == (
            1,
            True,
        )


def test_a_workers_complaint_and_a_bad_address_are_clear_errors(cli, tiny, cluster):
    cluster.add_worker("plain", "--no-nanny")
    edit(tiny / "matrix" / "matrix.yaml", "build: [sh,", "build: [no-such-compiler,")
    result = cli("daily", "--scheduler", cluster.address, root=tiny)
    assert (result.exit_code, "the program 'no-such-compiler' was not found" in result.stderr) == (2, True)
    result = cli("daily", "--scheduler", "nonsense://127.0.0.1", root=tiny)
    assert (result.exit_code, "cannot reach the scheduler" in result.stderr) == (2, True)
