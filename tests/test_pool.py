import os
from pathlib import Path

import pytest

from viewsphere.support.hardware import allotted_cores, allotted_gpus
from viewsphere.support.pool import Failure, run_tasks


@pytest.fixture(autouse=True)
def stubs_importable(monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parent))


def run(tasks, start_up_seconds=0, **options):
    return dict(run_tasks("stub_workers:Moody", start_up_seconds, tasks, **{"workers": 2, "timeout": 1} | options))


def test_a_crash_hang_or_exception_costs_only_its_own_task(capfd):
    results = run(["crash", 1, "hang", 2, "raise", 3], tries=1)
    assert "Segmentation fault" in results["crash"].reason
    assert "no progress" in results["hang"].reason
    assert results["raise"] == Failure("ValueError: bad mesh")
    assert not any(isinstance(results[task], Failure) for task in (1, 2, 3))
    assert capfd.readouterr().out == ""


def test_a_task_that_crashed_once_is_tried_again(tmp_path):
    assert not isinstance(run([tmp_path / "once"])[tmp_path / "once"], Failure)


def test_slow_start_up_and_steady_progress_are_not_hangs():
    steps = []
    assert not isinstance(run(["slow"], start_up_seconds=2, on_steps=steps.append)["slow"], Failure)
    assert sum(steps) == 8


def test_workers_are_long_lived_and_share_out_the_cores_and_gpus(monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "6,GPU-ab12")
    workers = {pid: facts for pid, *facts in run(range(20), gpus=allotted_gpus()).values()}
    assert sorted(gpu for _, _, gpu in workers.values()) == ["6", "GPU-ab12"]
    assert {core for cores, _, _ in workers.values() for core in cores} == set(allotted_cores())
    assert all(threads == len(cores) for cores, threads, _ in workers.values())


def test_workers_stay_within_the_affinity():
    before = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {max(before)})
    try:
        assert [facts[1:3] for facts in run([1, 2]).values()] == [([max(before)], 1)] * 2
    finally:
        os.sched_setaffinity(0, before)
