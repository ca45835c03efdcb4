import numpy as np
import pytest

from viewsphere import Camera, UserError, Views
from viewsphere.views.camera import OBJECT_RADIUS


def drawn(views, count=4000, by_area=False):
    return np.array([views.draw(*u, by_area=by_area) for u in np.random.default_rng(0).random((count, 3))]).T


@pytest.mark.parametrize(
    "level, azimuth, polar",
    [
        ("fixed", (180, 180), (90, 90)),
        ("extra-restricted", (252, 360), (72, 144)),
        ("restricted", (144, 360), (36, 144)),
        ("full", (0, 360), (0, 180)),
    ],
)
def test_levels_fill_their_ranges_evenly(level, azimuth, polar):
    for angles, (low, high) in zip(drawn(Views.parse(level)), (azimuth, polar), strict=True):
        assert low <= angles.min() and angles.max() <= high
        assert np.quantile(angles, [0, 0.25, 0.5, 1]) == pytest.approx(
            low + (high - low) * np.array([0, 0.25, 0.5, 1]), abs=8
        )


def test_held_out_is_all_of_full_outside_restricted():
    azimuth, polar = drawn(Views.parse("held-out"))
    assert not ((azimuth >= 144) & (polar >= 36) & (polar <= 144)).any()
    # The cap above polar 36 is 360 x 36 of the 360 x 180 - 216 x 108 square degrees.
    assert np.mean(polar < 36) == pytest.approx(0.3125, abs=0.025)


def test_random_ranges_hold_their_draws_and_share_none_with_their_complements():
    chance = np.random.default_rng(1)
    for _ in range(200):
        start, end = chance.uniform(0, 360, 2).round(2)
        top, bottom = np.sort(chance.uniform(0, 180, 2).round(2))
        text = f"azimuth={start}:{end if chance.random() < 0.8 else start},polar={top}:{bottom}"
        inside, outside = Views.parse(text), Views.parse(f"not {text}")
        for views, other in ((inside, outside), (outside, inside)):
            angles = drawn(views, 30, by_area=chance.random() < 0.5)
            assert views.contains(*angles).all()
            assert Views.parse(str(views)) == views
            assert not other.contains(*angles).any()


def test_a_range_wraps_through_zero():
    azimuth, _ = drawn(Views.parse("azimuth=330:30"))
    assert ((azimuth >= 330) | (azimuth <= 30)).all() and azimuth.max() < 360
    assert np.mean(azimuth <= 30) == pytest.approx(0.5, abs=0.03)
    assert Views.parse("Azimuth = -30:30") == Views.parse("azimuth=330:30")


def test_sampling_by_area_does_not_crowd_the_poles():
    assert np.mean(drawn(Views.parse("full"), by_area=True)[1] < 60) == pytest.approx(0.25, abs=0.02)


def test_a_range_has_one_spelling():
    assert str(Views.parse("not Restricted")) == "held-out"
    assert str(Views.parse("polar=0:180")) == "full"


@pytest.mark.parametrize(
    "text, message",
    [("restrcted", "restricted"), ("not full", "empty"), ("polar=100:20", "polar"), ("theta=3", "azimuth=")],
)
def test_bad_ranges_are_explained(text, message):
    with pytest.raises(UserError, match=message):
        Views.parse(text)


def random_cameras(count):
    chance = np.random.default_rng(2)
    for _ in range(count):
        aim = chance.normal(size=3)
        polar = chance.choice([0, 180, chance.uniform(0, 180)])
        yield Camera(
            chance.uniform(0, 360), polar, chance.uniform(-180, 180), aim=tuple(0.1 * aim / np.linalg.norm(aim))
        )


def test_the_camera_sits_where_the_angles_say_and_looks_at_its_aim():
    for camera in random_cameras(300):
        a, p = np.radians([camera.azimuth, camera.polar])
        position = np.linalg.inv(camera.world_to_camera)[:3, 3]
        assert position == pytest.approx([np.sin(p) * np.sin(a), -np.sin(p) * np.cos(a), np.cos(p)], abs=1e-7)
        assert camera.project(np.array([camera.aim]))[:, 0] == pytest.approx([128, 128], abs=1e-5)
        assert np.linalg.det(camera.world_to_camera) == pytest.approx(1)


def test_no_default_view_cuts_an_object():
    ball = np.random.default_rng(3).normal(size=(2000, 3))
    ball *= OBJECT_RADIUS / np.linalg.norm(ball, axis=1, keepdims=True)
    for camera in random_cameras(100):
        pixels = camera.project(ball)
        assert pixels.min() > 2 and pixels.max() < 254


def test_positive_tilt_turns_the_picture_counter_clockwise():
    x, y = Camera(0, 90, tilt=90).project(np.array([[0, 0, 0.3]]))[:, 0]
    assert x < 100 and y == pytest.approx(128)


@pytest.mark.parametrize("text", ["fixed", "restricted", "held-out", "azimuth=300:20,polar=10:60"])
def test_the_distance_from_a_range_is_that_of_its_nearest_view(text):
    def directions(azimuth, polar):
        a, p = np.radians(azimuth), np.radians(polar)
        return np.stack([np.sin(p) * np.sin(a), -np.sin(p) * np.cos(a), np.cos(p)], axis=1)

    views, (azimuth, polar) = Views.parse(text), np.random.default_rng(0).random((2, 100)) * [[360], [180]]
    grid = np.mgrid[0:360, 0:181].reshape(2, -1)
    cosines = directions(azimuth, polar) @ directions(*grid[:, views.contains(*grid)]).T
    assert views.distance(azimuth, polar) == pytest.approx(np.degrees(np.arccos(cosines.max(axis=1))), abs=1.1)
