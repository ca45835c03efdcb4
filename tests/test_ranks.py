import json
import shutil
import signal
import subprocess
import sys

import psutil
import pytest
import torch
from helpers import wait_for

import viewsphere as vs


def torchrun(*arguments):
    launcher = [
        sys.executable,
        "-m",
        "torch.distributed.run",
        "--standalone",
        "--local-addr=127.0.0.1",
        "--nproc-per-node=2",
    ]
    return psutil.Popen([*launcher, "-m", "viewsphere", *map(str, arguments)], stderr=subprocess.PIPE, text=True)


def finish(process):
    errors = process.communicate()[1]
    assert process.returncode == 0, errors


@pytest.fixture(autouse=True)
def loopback_and_one_thread(monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(threads)


def test_two_ranks_score_as_one_does(run, tiny, tmp_path):
    """One data set has three batches, and the other only one, so that a rank is left with none."""
    sets = [tiny(split="test", engine="raster", per_scene=22).folder, tiny(split="test").folder]
    finish(torchrun("evaluate", run.folder, *sets, "--out", tmp_path / "two", "--corruptions", "--subset", 3))
    vs.evaluate(run, sets, tmp_path / "one", vs.EvaluateSettings(corruptions=True, subset=3))
    one, two = (json.loads((tmp_path / name / "results.json").read_text())["scores"] for name in ("one", "two"))
    assert one == two and [score["all"]["count"] for score in two] == [528, 48]


def test_two_ranks_train_on_every_sample_once_and_resume_exactly_after_a_signal(tiny, tmp_path):
    data = shutil.copytree(tiny(views="fixed", per_scene=4).folder, tmp_path / "data")
    options = ["--epochs", 5, "--batch-size", 20, "--workers", 1]
    finish(torchrun("train", data, "--out", tmp_path / "calm", *options))
    log = [json.loads(line) for line in (tmp_path / "calm/metrics.jsonl").read_text().splitlines()]
    assert [line["samples"] for line in log] == [96] * 5 and log[-1]["loss"] < 0.7 * log[0]["loss"]

    job = torchrun("train", data, "--out", tmp_path / "stopped", *options)
    wait_for((tmp_path / "stopped/metrics.jsonl").exists)
    for process in job.children(recursive=True):  # As a scheduler does, to the loaders too.
        process.send_signal(signal.SIGTERM)
    assert "stopped at step" in job.communicate()[1]
    finish(torchrun("train", data, "--out", tmp_path / "stopped", *options))
    assert vs.Run(tmp_path / "stopped").record == vs.Run(tmp_path / "calm").record
    assert vs.Run(tmp_path / "calm").record["versions"]["ranks"] == 2


def test_two_ranks_take_a_detector_through_a_frozen_stage(tiny, tmp_path):
    options = ["--architecture", "detector", "--backbone", "test_resnet", "--size", 64, "--loss", "triplet"]
    options += ["--detector-steps", 2, "--synthetic-steps", 2]
    finish(torchrun("viewpoint", "train", tiny(passes="background").folder, "--out", tmp_path, *options))
    assert vs.Run(tmp_path).record["versions"]["ranks"] == 2
