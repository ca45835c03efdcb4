import json
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from torchvision import transforms

import viewsphere as vs
from viewsphere.support.errors import Interrupted
from viewsphere.support.hardware import allotted_memory
from viewsphere.training import feeding, loop
from viewsphere.training.classifying import ClassifierTrainer, augmented
from viewsphere.training.loading import as_batch, epoch_batches
from viewsphere.training.models import Classifier
from viewsphere.training.networks import IMAGENET
from viewsphere.training.trainer import Trainer


def weights(run):
    return torch.load(run.folder / "model.pt", weights_only=True)


def same(one, other):
    return all(torch.equal(a, b) for a, b in zip(weights(one).values(), weights(other).values(), strict=True))


def log(run):
    return [json.loads(line) for line in (run.folder / "metrics.jsonl").read_text().splitlines()]


@pytest.mark.parametrize("count, batch_size", [(5, 64), (65, 64), (1000, 32), (4097, 4)])
def test_an_epoch_is_every_sample_once_in_a_fresh_order(count, batch_size):
    first, second = (epoch_batches(count, batch_size, 0, epoch) for epoch in (0, 1))
    assert sorted(np.concatenate(first)) == list(range(count))
    assert all(2 <= len(batch) <= batch_size for batch in first)
    assert not np.array_equal(np.concatenate(first), np.concatenate(second))


def test_the_shuffle_reaches_across_the_whole_data_set():
    order = np.concatenate(epoch_batches(100_000, 64, 0, 0))
    assert abs(np.corrcoef(order[:-1], order[1:])[0, 1]) < 0.02 and np.ptp(order[:64]) > 80_000


def test_augmentation_only_shifts():
    torch.manual_seed(0)
    images = torch.randint(0, 256, (40, 3, 32, 32), dtype=torch.uint8)
    moves = set()
    for before, after in zip(
        images, augmented(images, vs.TrainSettings().shift, vs.TrainSettings().flips), strict=True
    ):
        (move,) = [
            (y, x)
            for y in range(5)
            for x in range(5)
            if torch.equal(after[:, 2:30, 2:30], before[:, y : y + 28, x : x + 28])
        ]
        moves.add(move)
    assert len(moves) > 10


def test_training_learns(tiny, tmp_path):
    run = vs.train(tiny(views="fixed", per_scene=4), tmp_path, vs.TrainSettings(epochs=10, batch_size=16))
    assert run.train_accuracy > 0.9
    assert [(line["epoch"], line["samples"]) for line in log(run)] == [(epoch, 96) for epoch in range(1, 11)]


def test_more_epochs_carry_on_to_the_weights_of_a_fresh_longer_run(tiny, run, tmp_path, monkeypatch):
    longer = vs.TrainSettings(epochs=5, batch_size=16)
    fresh = vs.train(tiny(), tmp_path / "fresh", longer, workers=1)
    epochs_run, end_line = [], Trainer.end_line
    monkeypatch.setattr(
        Trainer, "end_line", lambda trainer, title: epochs_run.append(title) or end_line(trainer, title)
    )
    moved = shutil.copytree(tiny().folder, tmp_path / "data")
    assert same(vs.train(moved, shutil.copytree(run.folder, tmp_path / "run"), longer), fresh)
    assert [line["epoch"] for line in epochs_run] == [2, 3, 4, 5]
    vs.train(moved, tmp_path / "run", longer)
    assert len(epochs_run) == 4


@pytest.mark.parametrize("step, how", [(2, "signal"), (6, "signal"), (9, "signal"), (8, "crash")])
def test_an_interrupted_run_ends_with_the_same_weights(tiny, run, tmp_path, monkeypatch, step, how):
    settings, take_step, taken = vs.TrainSettings(epochs=3, batch_size=16), Trainer.take_step, []

    def disturbed(trainer, *batch):
        take_step(trainer, *batch)
        taken.append(trainer.step)
        if len(taken) == step:
            signal.raise_signal(signal.SIGTERM) if how == "signal" else 1 / 0

    monkeypatch.setattr(Trainer, "take_step", disturbed)
    with monkeypatch.context() as patch, pytest.raises(Interrupted if how == "signal" else ZeroDivisionError):
        patch.setattr(loop, "_SECONDS_BETWEEN_CHECKPOINTS", 0 if how == "crash" else 60)
        vs.train(tiny(), tmp_path, settings)
    assert vs.read_status(tmp_path)[-1].state == ("stopped" if how == "signal" else "failed")
    with pytest.raises(vs.UserError, match="unfinished"):
        vs.Run(tmp_path)
    resumed = vs.train(tiny(), tmp_path, settings)
    assert same(resumed, run) and log(resumed) == log(run)
    assert len(taken) == 9 + (how == "crash")


def test_other_settings_or_data_are_refused(tiny, run):
    with pytest.raises(vs.UserError, match="batch_size was 16 and is now 8"):
        vs.train(tiny(), run.folder, vs.TrainSettings(epochs=3, batch_size=8))
    with pytest.raises(vs.UserError, match="views was 'restricted' and is now 'fixed'"):
        vs.train(tiny(views="fixed", per_scene=4), run.folder, vs.TrainSettings(epochs=3, batch_size=16))
    with pytest.raises(vs.UserError, match="has trained for 3 epochs"):
        vs.train(tiny(), run.folder, vs.TrainSettings(epochs=2, batch_size=16))


def test_choices_are_made_on_a_validation_split_only(tiny, tmp_path):
    settings, val = vs.TrainSettings(epochs=4, batch_size=16), tiny(split="val")
    with pytest.raises(vs.UserError, match="--split val"):
        vs.train(tiny(), tmp_path / "run", settings, val=tiny(split="test"))
    with pytest.raises(vs.UserError, match="is a test split"):
        vs.train(tiny(split="test"), tmp_path / "run", settings)

    run = vs.train(tiny(), tmp_path / "run", settings, val=val)
    best = max(line["val_accuracy"] for line in log(run))
    assert log(run)[run.record["chosen_epoch"] - 1]["val_accuracy"] == best
    images = torch.from_numpy(np.stack([val.image(n) for n in range(len(val))])).permute(0, 3, 1, 2)
    assert np.mean(run.model().predict(images).numpy() == val.targets) == best
    with pytest.raises(vs.UserError, match="trained or validated on"):
        vs.evaluate(run, val, tmp_path / "scores")


def test_flips_mirror_about_half_of_the_images():
    torch.manual_seed(0)
    images = torch.randint(0, 256, (60, 3, 8, 8), dtype=torch.uint8)
    after = augmented(images, 0, True)
    kept, mirrored = ((after == other).flatten(1).all(dim=1) for other in (images, images.flip(3)))
    assert (kept ^ mirrored).all() and 18 < mirrored.sum() < 42


def test_the_papers_recipe(tiny):
    (recipe,) = vs.Study.load(Path(__file__).parents[1] / "examples/diversity.toml").recipes(0).values()
    trainer = ClassifierTrainer(recipe, tiny(), None, torch.device("cpu"), 0)
    (group,) = trainer.optimiser.param_groups
    assert isinstance(trainer.optimiser, torch.optim.SGD) and (group["momentum"], group["weight_decay"]) == (0.9, 0.001)
    assert [trainer.plan(2 * epoch)[1] for epoch in (0, 9, 10, 19, 20, 29)] == [1e-3, 1e-3, 1e-4, 1e-4, 1e-5, 1e-5]
    images = torch.randint(0, 256, (2, 3, 256, 256), dtype=torch.uint8)
    wanted = transforms.Compose([transforms.CenterCrop(224), transforms.Normalize(**IMAGENET)])(images / 255)
    assert torch.allclose(Classifier(recipe, 2, 256).preprocess(images), wanted, atol=1e-5)


def test_images_kept_in_memory_give_the_weights_of_images_that_are_read_each_time(tiny, run, tmp_path, monkeypatch):
    reads, image = [], vs.Dataset.image
    monkeypatch.setattr(vs.Dataset, "image", lambda *arguments: reads.append(1) or image(*arguments))
    for name, times in (("kept", 2), ("read", 4)):
        reads.clear()
        assert same(vs.train(tiny(), tmp_path / name, vs.TrainSettings(epochs=3, batch_size=16)), run)
        assert len(reads) == times * len(tiny())  # One of them is for the final accuracy.
        monkeypatch.setattr(feeding, "free_memory", lambda device: 1000)


def test_a_jobs_memory_limit_counts_and_not_the_nodes(monkeypatch):
    monkeypatch.setenv("SLURM_MEM_PER_NODE", "100")
    assert allotted_memory() < 100 << 20


def test_the_batched_decoder_gives_the_stored_images(tiny):
    decoded = feeding.decode_together([tiny().encoded(n) for n in range(4)], torch.device("cpu"))
    assert torch.equal(decoded, as_batch(map(tiny().image, range(4))))


def test_tensorboard_reads_the_logs_figures(run):
    events = EventAccumulator(str(run.folder / "tensorboard")).Reload()
    stored = [(event.step, event.value) for event in events.Scalars("loss")]
    assert stored == [(line["step"], pytest.approx(line["loss"])) for line in log(run)]


@pytest.mark.parametrize("name", ["googlenet", "timm:test_vit", "test_convnext"])
def test_other_networks_train_and_open_again(tiny, tmp_path, name):
    run = vs.train(tiny(), tmp_path, vs.TrainSettings(model=name, epochs=1))
    predicted = vs.Run(tmp_path).model().predict(as_batch(map(tiny().image, range(48))))
    assert np.mean(predicted.numpy() == tiny().targets) == run.train_accuracy


def test_a_compiled_network_learns_as_a_plain_one_does(tiny, tmp_path):
    settings = vs.TrainSettings(model="test_resnet", epochs=2, batch_size=16)
    plain, fast = (log(vs.train(tiny(), tmp_path / wish, settings.but(compile=wish))) for wish in ("off", "on"))
    assert [line["loss"] for line in fast] == pytest.approx([line["loss"] for line in plain], rel=0.02)


def test_fewer_epochs_never_overwrite_an_unfinished_run(tiny, tmp_path, monkeypatch):
    take_step = Trainer.take_step
    with monkeypatch.context() as patch, pytest.raises(Interrupted):
        patch.setattr(
            Trainer, "take_step", lambda t, b: (take_step(t, b), t.step == 5 and signal.raise_signal(signal.SIGTERM))
        )
        vs.train(tiny(), tmp_path, vs.TrainSettings(epochs=9, batch_size=16))
    with pytest.raises(vs.UserError, match="has trained for 5 steps"):
        vs.train(tiny(), tmp_path, vs.TrainSettings(epochs=1, batch_size=16))


def test_a_failing_loader_does_not_hold_up_the_exit():
    script = "from viewsphere.training.loading import made_ahead; list(made_ahead(lambda n: 1 / n, [1, 0, 2, 3], 2))"
    assert (
        "ZeroDivision"
        in subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, timeout=60).stderr
    )
