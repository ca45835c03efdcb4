"""On a real Slurm, which local_slurm.sh starts."""

import json
import os
import shutil
import signal
import subprocess
from pathlib import Path

import pytest
import torch
from helpers import blocks, cli, members, wait_for, write

import viewsphere as vs
from viewsphere.cluster.queue import queued
from viewsphere.support.activity import activities

STUDY = """
source = "builtin"
levels = ["fixed"]
prepare = {categories = "car,chair", limit = 2}
render = {size = 32, engine = "raster", per_scene = 2}
train_set = {per_scene = 130}
train = {epochs = 2, batch_size = 32}
evaluate = {corruptions = false}

[slurm]
partition = "main"
time = "0:30:00"
cpus = 1
memory_gb = 2

[slurm.render]
parts = 3
"""
SMALL_JOB = ["--slurm", "--job.cpus", 1, "--job.memory-gb", 2]


def slurm(*command):
    return subprocess.run(command, capture_output=True, text=True).stdout.strip()


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    if os.geteuid() or not all(map(shutil.which, ("slurmctld", "slurmd", "munged"))):
        pytest.skip("needs root, and Debian's slurmctld, slurmd, slurm-client and munge")
    folder = tmp_path_factory.mktemp("slurm")
    with pytest.MonkeyPatch.context() as patch, (folder / "log").open("w") as log:
        patch.setenv("SLURM_CONF", str(folder / "slurm.conf"))
        daemons = subprocess.Popen([Path(__file__).with_name("local_slurm.sh"), folder], stdout=log, stderr=log)
        try:
            wait_for(lambda: (folder / "slurmd.pid").exists() and slurm("sinfo", "-h", "-o", "%T") == "idle", 60)
            yield
        finally:
            daemons.terminate()
            daemons.wait()


def busy(folder):
    return next((a for a in activities(folder) if a.state == "running"), None)


def drain(folder):
    wait_for(lambda: not queued(folder, with_ending=True), 400)


def logs(folder):
    return "\n".join(path.read_text() for path in sorted(folder.glob("slurm/*.out")))


def test_a_study_reaches_its_report_although_tasks_are_killed_and_requeued(cluster, tmp_path):
    study, out = write(tmp_path / "study.toml", STUDY), tmp_path / "out"
    assert "render: 3 x (partition=main time=30" in vs.submit_study(study, out, dry_run=True)[1] and not out.exists()
    assert len(vs.submit_study(study, out)[1].split("submitted as ")[1].split()) == 2, "the array was not split"
    assert not any("submitted as" in line for line in vs.submit_study(study, out))

    # One render task's work is killed, as by the kernel for memory, and another task is cancelled outright.
    os.kill(wait_for(lambda: busy(out / "data/fixed-train")).pid, signal.SIGKILL)
    slurm("scancel", max((job for job in queued(out) if job.stage == "render"), key=lambda job: int(job.array)).array)
    # Training gets the warning that comes before a time limit.
    wait_for(lambda: (out / "runs/fixed-resnet18-seed0/seen.npz").exists(), 300)
    wait_for(lambda: "train fixed-resnet18-seed0: 0/" in logs(out))
    assert "running runs/fixed-resnet18-seed0" in cli("status", out).stdout
    slurm("scancel", "--signal=USR2", next(job.id for job in queued(out) if job.stage == "train"))
    drain(out)

    assert (out / "report.html").is_file(), logs(out)
    assert "ended with status -9" in logs(out) or "REQUEUE" in logs(out)
    assert "stopped at step" in logs(out) and "Requeued job" in logs(out)
    assert {status.state for status in vs.read_status(out)} == {"done"}

    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        vs.run_study(study, tmp_path / "calm")
    finally:
        torch.set_num_threads(threads)
    assert members(out / "data/fixed-train") == members(tmp_path / "calm/data/fixed-train")
    there, here = (json.loads((folder / "results.json").read_text()) for folder in (out, tmp_path / "calm"))
    assert there["runs"] == here["runs"] and there["scores"] == here["scores"]


def test_the_single_commands_run_as_jobs(cluster, tmp_path):
    small = ["--views", "fixed", "--size", 32, "--per-scene", 1, "--engine", "raster"]
    for command in (
        ["prepare", "builtin", "--limit", 1, "--categories", "car,boat", "--out", "assets"],
        ["render", "assets", *small, "--out", "train"],
        ["train", "train", "--epochs", 1, "--out", "run"],
    ):
        result = cli(*command, *SMALL_JOB, cwd=tmp_path)
        assert result.returncode == 0, result.stderr
        drain(tmp_path / command[-1])
    assert cli("render", "assets", *small, "--split", "test", "--out", "test", cwd=tmp_path).returncode == 0
    assert cli("evaluate", "run", "test", "--out", "scores", *SMALL_JOB, cwd=tmp_path).returncode == 0
    drain(tmp_path / "scores")
    assert json.loads((tmp_path / "scores/results.json").read_text())["scores"][0]["all"]["count"] == 8


def test_two_ranks_are_requeued_together_at_the_time_limit(cluster, tiny, tmp_path, monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    job = vs.JobSettings(cpus=1, extra={"ntasks_per_node": "2"})
    vs.submit_train(tiny().folder, tmp_path, vs.TrainSettings(epochs=12, batch_size=16), job)
    wait_for((tmp_path / "metrics.jsonl").exists)
    slurm("scancel", "--signal=USR2", queued(tmp_path)[0].id)
    drain(tmp_path)
    assert "stopped at step" in logs(tmp_path) and vs.Run(tmp_path).record["versions"]["ranks"] == 2


def test_cancel_stops_the_jobs_and_other_settings_wait_for_it(cluster, assets, tmp_path):
    job = vs.JobSettings(cpus=1, extra={"begin": "now+1hour"})
    vs.submit_render(assets, tmp_path, vs.RenderSettings(views="full"), job)
    assert "pending" in str(vs.read_status(tmp_path)[-1])
    with pytest.raises(vs.UserError, match="viewsphere cancel"):
        vs.submit_render(assets, tmp_path, vs.RenderSettings(views="fixed"), job)
    assert vs.cancel(tmp_path) == 2 and not queued(tmp_path)


def test_a_refusal_names_the_cause_and_leaves_no_half_chain(cluster, tmp_path):
    study = write(tmp_path / "study.toml", STUDY + '[slurm.train]\npartition = "nowhere"\n')
    with pytest.raises(vs.UserError, match=r"(?s)refused the train stage.*partition"):
        vs.submit_study(study, tmp_path / "out")
    assert not queued(tmp_path / "out")


def test_asking_for_slurm_where_there_is_none_is_an_error(assets, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", "")
    result = cli("render", assets, "--views", "full", "--out", tmp_path / "out", "--slurm")
    assert result.returncode == 1 and "no Slurm here" in result.stderr and not (tmp_path / "out").exists()


@pytest.mark.parametrize("needs", [{"objaverse": {"preset": "diversity"}}, {"train": {"pretrained": True}}])
def test_submitting_with_a_download_missing_is_an_error(tmp_path, needs):
    with pytest.raises(vs.UserError, match="viewsphere fetch"):
        vs.submit_study(vs.Study(source=tmp_path, **needs), tmp_path / "out")


def test_the_documented_python_example_and_a_job_that_no_node_can_take(cluster, assets, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "assets").symlink_to(assets)
    exec(blocks("docs/clusters.md", "python")[0], {})
    assert len(vs.Dataset("data")) == 24
    vs.submit_render("assets", "large", {"views": "full"}, {"cpus": 999, "memory_gb": 1})
    with pytest.raises(vs.UserError, match="No node offers"):
        vs.wait("large")
    vs.cancel("large")
    assert vs.read_status("large")[0].state == "stopped"
