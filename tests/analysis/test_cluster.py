"""A real Dask scheduler and two workers, all on 127.0.0.1."""

import json
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager

import pytest

from proftui import InputError
from proftui.analysis.datasets.job import executors
from tests.conftest import load
from tests.support.jobs import slow, write_job

distributed = pytest.importorskip("distributed")

RANKS = 6
PATIENCE_S = 90
LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
# Holds a worker inside a task, after it has finished `free` of them, until the gate file appears.
PRELOAD = """
import itertools, os, time
from proftui.analysis.datasets.job import rank_summary

def held(*arguments, opened=itertools.count(), open_profile=rank_summary.open_profile):
    if next(opened) >= {free}:
        while not os.path.exists({gate!r}):
            time.sleep(0.02)
    return open_profile(*arguments)

rank_summary.open_profile = held
"""


@contextmanager
def dask(folder, name, *arguments):
    with (folder / f"{name}.log").open("w") as log:
        command = [sys.executable, "-m", "dask", *map(str, arguments), *LOOPBACK]
        process = subprocess.Popen(command, cwd=folder, stdout=log, stderr=log)
    try:
        yield process
    finally:
        process.kill()
        process.wait()


def worker(folder, name, address, free):
    preload = folder / f"hold_{name}.py"
    preload.write_text(PRELOAD.format(free=free, gate=str(folder / "gate")))
    options = ["--name", name, "--nthreads", 1, "--no-nanny", "--preload", preload, "--local-directory", folder]
    return dask(folder, name, "worker", address, *options)


def wait_for(condition):
    deadline = time.monotonic() + PATIENCE_S
    while not (result := condition()):
        assert time.monotonic() < deadline, "the cluster never got there"
        time.sleep(0.05)
    return result


def address_in(path):
    try:
        return json.loads(path.read_text())["address"]
    except (FileNotFoundError, ValueError):
        return None


def test_the_result_is_the_local_one_though_a_worker_is_killed_midway(tmp_path, monkeypatch):
    (tmp_path / "job").mkdir()
    write_job(tmp_path / "job", RANKS, slow(4))
    (tmp_path / "elsewhere").mkdir()
    monkeypatch.chdir(tmp_path / "elsewhere")  # a relative path must reach workers that run in another folder

    def tasks_by_worker(dask_scheduler):
        return {w.name: (len(w.has_what), len(w.processing)) for w in dask_scheduler.workers.values()}

    def rerun_tasks(dask_scheduler):
        return sum(task.suspicious for task in dask_scheduler.tasks.values())

    with ThreadPoolExecutor(1) as background, ExitStack() as cluster:
        contact = tmp_path / "scheduler.json"
        cluster.enter_context(dask(tmp_path, "scheduler", "scheduler", "--port", 0, "--scheduler-file", contact))
        address = wait_for(lambda: address_in(contact))
        assert address.startswith("tcp://127.0.0.1:")
        victim = cluster.enter_context(worker(tmp_path, "victim", address, free=1))
        cluster.enter_context(worker(tmp_path, "survivor", address, free=0))
        observer = cluster.enter_context(distributed.Client(address, set_as_default=False))
        observer.wait_for_workers(2, timeout=PATIENCE_S)

        def victim_is_midway():
            finished, unfinished = observer.run_on_scheduler(tasks_by_worker)["victim"]
            return finished == 1 and unfinished >= 1

        loading = background.submit(load, "../job", scheduler=address)
        wait_for(victim_is_midway)
        victim.kill()
        wait_for(lambda: list(observer.run_on_scheduler(tasks_by_worker)) == ["survivor"])
        assert observer.run_on_scheduler(rerun_tasks) >= 1 and not loading.done()
        (tmp_path / "gate").touch()

        remote, local = loading.result(PATIENCE_S), load("../job")
        assert remote.warnings == local.warnings == [] and len(remote.view("rank")) == RANKS
        for view in local.views:
            assert remote.view(view).equals(local.view(view)), view
        assert remote.view("kernel", "run=1..2").equals(local.view("kernel", "run=1..2"))


def test_the_death_of_the_last_worker_is_one_clear_error(tmp_path, monkeypatch):
    (tmp_path / "job").mkdir()
    write_job(tmp_path / "job", 2, slow())
    monkeypatch.setattr(executors, "_WORKER_SECONDS", 1)
    with ThreadPoolExecutor(1) as background, ExitStack() as cluster:
        contact = tmp_path / "scheduler.json"
        cluster.enter_context(dask(tmp_path, "scheduler", "scheduler", "--port", 0, "--scheduler-file", contact))
        address = wait_for(lambda: address_in(contact))
        only = cluster.enter_context(worker(tmp_path, "only", address, free=0))
        observer = cluster.enter_context(distributed.Client(address, set_as_default=False))
        observer.wait_for_workers(1, timeout=PATIENCE_S)
        loading = background.submit(load, tmp_path / "job", scheduler=address)
        wait_for(lambda: any(observer.processing().values()))
        only.kill()
        with pytest.raises(InputError, match="no workers"):
            loading.result(PATIENCE_S)


def test_no_scheduler_is_one_clear_error(tmp_path, monkeypatch):
    monkeypatch.setattr(executors, "_CONNECT_SECONDS", 0.3)
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        with pytest.raises(InputError, match="no Dask scheduler answers"):
            load(write_job(tmp_path, 2, slow()), scheduler=f"tcp://127.0.0.1:{silent.getsockname()[1]}")
