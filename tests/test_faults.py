"""However a render is disturbed, running it again ends with the samples of an undisturbed one.

VIEWSPHERE_KILLS sets the number of random kills.
"""

import json
import os
import random
import signal
import subprocess
import sys
import time
from contextlib import suppress

import psutil
import pytest
from helpers import cli, members, wait_for, write

import viewsphere as vs
from viewsphere.render import job as job_module
from viewsphere.render import plan

OPTIONS = {"views": "full", "size": 32, "per_scene": 12, "quality": "draft"}
#: Shards of one object each, and an object that crashes its worker.
HOOK = """import os, sys
if "viewsphere" in " ".join(sys.orig_argv):
    import viewsphere.render.plan as plan
    plan._LEAST_SAMPLES = 1
if "viewsphere.support.worker" in sys.orig_argv and os.environ.get("CRASH_ON"):
    from viewsphere.render.painter import Painter
    load = Painter.load
    Painter.load = lambda self, asset: os.abort() if asset.id == os.environ["CRASH_ON"] else load(self, asset)
"""


@pytest.fixture(scope="module", autouse=True)
def small_shards(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(plan, "_LEAST_SAMPLES", 1)
        patch.setenv("PYTHONPATH", str(write(tmp_path_factory.mktemp("hook") / "sitecustomize.py", HOOK).parent))
        yield


def command(assets, out, *more):
    options = [f"--{name.replace('_', '-')}={value}" for name, value in OPTIONS.items()]
    return [sys.executable, "-m", "viewsphere", "render", str(assets), f"--out={out}", *options, *more]


def start(*arguments):
    return psutil.Popen(command(*arguments), stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


@pytest.fixture(scope="module")
def calm(assets, tmp_path_factory, small_shards):
    """The undisturbed samples, and how long they take."""
    folder, began = tmp_path_factory.mktemp("calm"), time.monotonic()
    subprocess.run(command(assets, folder, "--workers=2"), check=True)
    return members(folder), time.monotonic() - began


def finished_shards(folder):
    indexed = (folder / f"{index.stem}.tar" for index in folder.glob("index/*.npz"))
    return {path.name: (path.stat().st_ino, path.stat().st_mtime_ns) for path in indexed}


def assert_rerun_mends(assets, folder, calm, **options):
    before = finished_shards(folder)
    data = vs.render_dataset(assets, folder, vs.RenderSettings(**OPTIONS), **options)
    assert members(folder) == calm[0] and len(data) == 288 and vs.verify(folder) == []
    assert before.items() <= finished_shards(folder).items(), "a finished shard was made again"
    assert not list(folder.rglob("*.partial"))


@pytest.mark.parametrize("seed", range(int(os.environ.get("VIEWSPHERE_KILLS", 6))))
def test_a_kill_at_a_random_moment(assets, calm, tmp_path, seed):
    chance = random.Random(seed)
    kill, victims = (signal.SIGTERM, signal.SIGKILL)[seed % 2], ("parent", "worker", "all")[seed % 3]
    job = start(assets, tmp_path, "--workers=2")
    time.sleep(chance.uniform(0.05, 0.85) * calm[1])
    workers = wait_for(lambda: job.children() or job.poll() is not None) if victims == "worker" else job.children()
    workers = [] if workers is True else workers
    for process in {"parent": [job], "worker": workers[:1], "all": [*workers, job]}[victims]:
        with suppress(psutil.NoSuchProcess):
            process.send_signal(kill)
    _, errors = job.communicate()
    assert "Traceback" not in errors and (victims != "worker" or job.returncode == 0), errors
    wait_for(lambda: not any(map(is_alive, workers)), 3)

    # Shards are begun in order, so what was in hand is the gaps among the finished ones, and those after the last.
    numbers = [int(name[6:12]) for name in finished_shards(tmp_path)]
    assert max(numbers, default=-1) + 1 - len(numbers) <= 2
    if numbers and len(numbers) < 6:
        with pytest.raises(vs.UserError, match="unfinished"):
            vs.Dataset(tmp_path)
        assert vs.read_status(tmp_path)[-1].state == "stopped"
    assert_rerun_mends(assets, tmp_path, calm)


def is_alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE


@pytest.mark.parametrize(
    "fault, message",
    [
        ('mount -o remount,size=700k "$disk"; "$@"', "No space left on device"),
        ('"$@" --part=1/3; mount -o remount,ro "$disk"; "$@"', "Read-only file system"),
        ('mount -o remount,size=4k "$disk"; TMPDIR="$disk" "$@" --out="$disk/../out"', "TMPDIR|No space left"),
    ],
    ids=["full", "read-only", "full scratch"],
)
def test_a_bad_disk(assets, calm, tmp_path, fault, message):
    """On a real file system, mounted where only this test sees it."""
    private = ["unshare", "--map-root-user", "--mount"]
    if subprocess.run([*private, "mount", "-t", "tmpfs", "none", tmp_path], capture_output=True).returncode:
        pytest.skip("needs mount namespaces")
    (tmp_path / "disk").mkdir()
    script = f'mount -t tmpfs none "$disk"; {fault}; status=$?; cp -a "$disk/out" "$disk/.."; exit $status'
    arguments = [part for part in command(assets, tmp_path / "disk/out") if "--out" not in fault or "--out" not in part]
    env = os.environ | {"disk": str(tmp_path / "disk")}
    result = subprocess.run([*private, "sh", "-c", script, "sh", *arguments], env=env, capture_output=True, text=True)
    assert result.returncode == 1 and "Traceback" not in result.stderr
    assert any(words in result.stderr for words in message.split("|")), result.stderr
    assert_rerun_mends(assets, tmp_path / "out", calm)


def test_parts_complete_the_data_set_and_one_started_twice_is_refused(assets, calm, tmp_path):
    first = start(assets, tmp_path, "--part=1/2", "--workers=1")
    wait_for(lambda: (tmp_path / "dataset.json").exists() and first.children())
    first.suspend()
    twin, other = start(assets, tmp_path, "--part=1/2"), start(assets, tmp_path, "--part=2/2")
    assert "Another process" in twin.communicate()[1] and twin.returncode == 1
    assert "others are not yet" in other.communicate()[0]
    status = vs.read_status(tmp_path)[-1]
    assert status.state == "running" and "144/288 samples in 3/6 shards" in status.progress
    first.resume()
    assert "is complete" in first.communicate()[0]
    assert len(vs.Dataset(tmp_path)) == 288 and members(tmp_path) == calm[0]


def test_an_object_that_keeps_crashing_is_recorded_and_can_be_retried(assets, calm, tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("CRASH_ON", "car/001.glb")
        data = vs.render_dataset(assets, tmp_path, vs.RenderSettings(**OPTIONS))
    assert len(data) == 240 and "Aborted" in data.description["failed"]["car/001.glb"]
    assert "car/001.glb failed: the worker crashed" in cli("status", tmp_path).stdout
    assert len(vs.render_dataset(assets, tmp_path, vs.RenderSettings(**OPTIONS))) == 240

    assert_rerun_mends(assets, tmp_path, calm, retry_failed=True)
    for shard in tmp_path.glob("*.tar"):  # Remade, neither the first shard nor the retry doubles the object.
        shard.write_bytes(b"damaged")
    vs.render_dataset(assets, tmp_path, vs.RenderSettings(**OPTIONS))
    assert members(tmp_path) == calm[0]


def test_a_retry_that_fails_again_leaves_the_data_set_usable(assets, tmp_path, monkeypatch):
    monkeypatch.setenv("CRASH_ON", "car/001.glb")
    settings = vs.RenderSettings(views="fixed", size=32, per_scene=1)
    with monkeypatch.context() as patch:
        patch.setattr(job_module, "_MOST_FAILURES_IN_A_ROW", 1)
        with pytest.raises(vs.UserError, match="likely this machine's"):
            vs.render_dataset(assets, tmp_path, settings)
    vs.render_dataset(assets, tmp_path, settings)
    monkeypatch.setattr(job_module, "_MOST_FAILURES_IN_A_ROW", 1)
    assert len(vs.render_dataset(assets, tmp_path, settings, retry_failed=True)) == 20


def test_a_study_reads_only_the_objects_that_all_its_sets_have(assets, tmp_path, monkeypatch):
    tables = {"render": {"size": 32, "per_scene": 1}, "train": {"epochs": 1}, "evaluate": {"corruptions": False}}
    study = vs.Study(source=assets, levels=["fixed"], **tables)
    (tmp_path / ".results.json.lock").touch()
    for split in ("train", "test"):
        vs.render_dataset(
            assets, tmp_path / f"data/fixed-{split}", study.render_settings("fixed", split, split == "test")
        )
    with monkeypatch.context() as patch:
        patch.setenv("CRASH_ON", "car/001.glb")
        first = vs.run_study(study, tmp_path)
    assert [score.all.count for score in first.scores] == [20, 20]
    assert json.loads((tmp_path / "runs/fixed-resnet18-seed0/metrics.jsonl").read_text())["samples"] == 20

    settings = study.render_settings("held-out", "test", known_objects=True)
    assert len(vs.render_dataset(assets, tmp_path / "data/held-out-test", settings, retry_failed=True)) == 24
    assert vs.run_study(study, tmp_path).scores == first.scores
