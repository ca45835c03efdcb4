import warnings
from functools import cache
from importlib.resources import files

import imagecorruptions
import numpy as np
import pytest
import torch
from helpers import cli
from PIL import Image
from scipy import ndimage

import viewsphere as vs
from viewsphere.benchmarks.corruptions.draws import Draws
from viewsphere.benchmarks.corruptions.names import NAMES, SEVERITIES

FIXED = ["defocus_blur", "zoom_blur", "brightness", "contrast", "pixelate", "jpeg_compression"]
FIXED += ["gaussian_blur", "saturate"]
RANDOM = [name for name in NAMES if name not in FIXED]


@cache
def photo(height, width):
    """A portrait that comes with scikit-image."""
    with Image.open(files("skimage") / "data/astronaut.png") as picture:
        return np.array(picture.convert("RGB").resize((width, height), Image.Resampling.LANCZOS))


def ours(images, name, severity, **options):
    batch = torch.from_numpy(np.array(images)).permute(0, 3, 1, 2)
    return vs.corrupt(batch, name, severity, **options).permute(0, 2, 3, 1).numpy()


def theirs(image, name, severity, seed=0):
    np.random.seed(seed)
    with warnings.catch_warnings(action="ignore"):
        own_seed = {"seed": seed} if name in ("impulse_noise", "glass_blur") else {}
        return imagecorruptions.corrupt(image, severity, name, **own_seed)


def test_the_names_are_the_packages():
    assert list(NAMES) == imagecorruptions.get_corruption_names("all")


@pytest.mark.parametrize("name", FIXED)
@pytest.mark.parametrize("shape", [(224, 224), (256, 256), (229, 331)])
def test_fixed_kinds_match_the_package_within_a_grey_level(name, shape):
    for severity in SEVERITIES:
        error = ours([photo(*shape)], name, severity)[0].astype(int) - theirs(photo(*shape), name, severity)
        assert np.abs(error).mean() < 0.5, severity


def traits(corrupted, clean):
    """For each image: how far, how coarsely and how unevenly it has changed."""
    rows, detail = [], np.diff(clean.astype(np.float32), axis=0)
    for image in corrupted.astype(np.float32):
        change = image - clean
        grey, grey_change = image.mean(axis=2), change.mean(axis=2)
        slopes = [np.abs(part[gap:] - part[:-gap]).mean() for part in (grey, grey.T) for gap in (1, 8)]
        dark = (clean[1:] < 90) & (clean[:-1] < 90) & (np.abs(detail) > 15)  # Where nothing is clipped.
        coarse = ndimage.uniform_filter(grey_change, 9).std()
        kept = 100 * np.median(np.diff(image, axis=0)[dark] / detail[dark])
        sizes = [np.abs(change).mean(), change.std(), *change.mean(axis=(0, 1)), 100 * np.mean(np.abs(change) > 8)]
        rows.append([*slopes, coarse, kept, *sizes])
    return np.array(rows)


def are_alike(one, other):
    """Their traits' means agree within chance or 2%, and so do the spreads, roughly."""
    error = np.sqrt(one.var(axis=0) / len(one) + other.var(axis=0) / len(other))
    level = np.abs(one.mean(axis=0))
    spreads = np.sort([one.std(axis=0), other.std(axis=0)], axis=0)
    means_agree = np.abs(one.mean(axis=0) - other.mean(axis=0)) <= 3.7 * error + 0.02 * level + 0.02
    return bool(means_agree.all() and (spreads[1] <= 3 * spreads[0] + 0.02 * level + 0.02).all())


@pytest.mark.parametrize("name", RANDOM)
def test_random_kinds_match_the_package_in_distribution_and_not_at_the_next_severity(name):
    clean, count = photo(224, 224), {"frost": 150, "fog": 60}.get(name, 16)
    wanted = [traits(np.array([theirs(clean, name, s, 1000 * s + n) for n in range(count)]), clean) for s in SEVERITIES]
    made = [traits(ours([clean] * count, name, severity), clean) for severity in SEVERITIES]
    pairs = [(a, b) for a in range(5) for b in range(5) if abs(a - b) <= 1]
    assert [(a, b) for a, b in pairs if are_alike(made[a], wanted[b])] == [(a, a) for a in range(5)]


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("size", [48, 240])
def test_an_images_bytes_depend_on_its_key_and_not_on_batches_or_threads(name, size):
    images = [np.roll(photo(size, size), 9 * n, axis=1) for n in range(5)]
    keys, threads = list("abcde"), torch.get_num_threads()
    for severity in (2, 5):
        together = ours(images, name, severity, keys=keys)
        torch.set_num_threads(1 if threads > 1 else 3)
        try:
            apart = [ours(images[part], name, severity, keys=keys[part]) for part in (slice(0, 1), slice(4, 0, -1))]
        finally:
            torch.set_num_threads(threads)
        assert (np.concatenate([apart[0], apart[1][::-1]]) == together).all()
        for change in ({"keys": list("vwxyz")}, {"keys": keys, "seed": 1}):
            assert (ours(images, name, severity, **change) == together).all() == (name in FIXED)


@pytest.mark.parametrize("name", NAMES)
def test_any_size_and_blank_images(name):
    for shape in ((32, 32), (33, 97), (512, 512), (5, 3), (1, 1)):
        images = [photo(*shape), np.zeros((*shape, 3), np.uint8), np.full((*shape, 3), 255, np.uint8)]
        for severity in (1, 5) if shape[0] > 100 else SEVERITIES:
            made = ours(images, name, severity)
            assert made.shape == (3, *shape, 3) and (shape[0] < 32 or made[2].mean() > made[1].mean() + 20)
    assert vs.corrupt(torch.zeros(0, 1, 32, 32, dtype=torch.uint8), name, 1).shape == (0, 3, 32, 32)


@pytest.mark.parametrize("name", ["defocus_blur", "glass_blur", "motion_blur", "gaussian_blur", "elastic_transform"])
def test_a_small_image_changes_about_as_much_as_a_large_one_that_is_then_shrunk(name):
    def change(images):
        return np.abs(np.array(images, float) - small).mean()

    small = np.array(Image.fromarray(photo(224, 224)).reduce(4))
    for severity in (1, 3, 5):
        large = ours([photo(224, 224)] * 4, name, severity)
        made = change(ours([small] * 4, name, severity))
        assert 0.3 < made / change([Image.fromarray(image).reduce(4) for image in large]) < 2.1
        assert made < 0.75 * change([theirs(small, name, severity)])


def test_the_random_numbers_are_uniform_and_unrelated():
    draws = Draws([str(n) for n in range(8)], torch.device("cpu"))
    numbers = torch.cat([draws.uniform(100_000), draws.uniform(100_000)]).numpy()
    related = np.corrcoef(np.concatenate([numbers[:, 1:], numbers[:, :-1], np.abs(numbers[:, 1:])]))
    assert np.abs(related - np.eye(48)).max() < 0.015
    assert np.ptp(np.histogram(numbers, 64, (-1, 1))[0]) < 0.04 * numbers.size / 64


@pytest.mark.parametrize(
    "images, name, severity, message",
    [
        (torch.zeros(1, 3, 32, 32), "fog", 1, "uint8"),
        (torch.zeros(1, 4, 32, 32, dtype=torch.uint8), "fog", 1, r"\(N, 3, H, W\)"),
        (torch.zeros(1, 3, 32, 32, dtype=torch.uint8), "frog", 1, "Did you mean 'fog'"),
        (torch.zeros(1, 3, 32, 32, dtype=torch.uint8), "fog", 0, "1 to 5"),
    ],
)
def test_bad_input_is_named(images, name, severity, message):
    with pytest.raises(vs.UserError, match=message):
        vs.corrupt(images, name, severity)


def test_the_command_writes_what_the_function_gives_and_carries_on(tmp_path):
    (tmp_path / "in/cat").mkdir(parents=True)
    Image.fromarray(photo(40, 60)).save(tmp_path / "in/cat/a.PNG")
    Image.fromarray(photo(40, 60)).save(tmp_path / "in/cat/a.jpg")
    Image.fromarray(photo(33, 33)).convert("RGBA").save(tmp_path / "in/b.png")
    result = cli("corrupt", tmp_path / "in", "--out", tmp_path / "out", "--names", "Snow,fog", "--severities", "1,3")
    assert result.returncode == 0, result.stderr
    made = {path: path.stat().st_mtime_ns for path in tmp_path.glob("out/*/*/**/*.png")}
    assert len(made) == 12
    stored = np.array(Image.open(tmp_path / "out/snow/3/cat/a.PNG.png"))
    assert (stored == ours([photo(40, 60)], "snow", 3, keys=["cat/a.PNG"])[0]).all()

    vs.corrupt_files(tmp_path / "in", tmp_path / "out", vs.CorruptSettings(names="snow"))
    assert len(list(tmp_path.glob("out/*/*/**/*.png"))) == 21 and all(
        p.stat().st_mtime_ns == t for p, t in made.items()
    )
    with pytest.raises(vs.UserError, match="seed was 0 and is now 1"):
        vs.corrupt_files(tmp_path / "in", tmp_path / "out", vs.CorruptSettings(seed=1))
    for _ in range(2):  # Its own pictures are not taken for input.
        assert vs.corrupt_files(tmp_path / "in", tmp_path / "in/more", vs.CorruptSettings(names="fog")) == 15
