from collections import Counter
from dataclasses import replace

import numpy as np
import pytest

import viewsphere as vs
from viewsphere.assets.catalog import Catalog
from viewsphere.render.plan import Plan
from viewsphere.support.identity import digest


def plan(assets, **options):
    return Plan(assets, vs.RenderSettings(**{"views": "full"} | options))


def shots(plan):
    return {
        shot.key: (asset, shot)
        for asset in plan.objects
        for shot in map(lambda n, a=asset: plan.shot(a, n), range(plan.per_object))
    }


@pytest.fixture
def many(assets, tmp_path):
    """A catalogue of made-up objects. Every two share one shape."""

    def make(count, splits=None):
        catalog = Catalog.load(assets)
        made = [
            replace(
                catalog.assets[0],
                id=f"m{n}",
                category=f"c{n % 5}",
                geometry=digest(n // 2),
                split=(splits or {}).get(n, ""),
            )
            for n in range(count)
        ]
        replace(catalog, assets=made).save(tmp_path / str(count))
        return tmp_path / str(count)

    return make


def test_a_sample_depends_on_nothing_but_its_identity(many):
    small, large = shots(plan(many(4), per_scene=2, scenes="forest")), shots(plan(many(9), per_scene=5))
    assert len(small) == 8
    for key, (_, shot) in small.items():
        assert (shot.camera, shot.yaw) == (large[key][1].camera, large[key][1].yaw)


@pytest.mark.parametrize("views", ["fixed", "full"])
def test_splits_and_seeds_share_no_camera(assets, views):
    variants = [{"split": "train"}, {"split": "val"}, {"split": "test"}, {"seed": 1}]
    poses = [
        s.camera.world_to_camera.tobytes() for v in variants for _, s in shots(plan(assets, views=views, **v)).values()
    ]
    assert len(set(poses)) == len(poses) == 4 * 6 * 120


def test_the_background_reveals_neither_class_nor_azimuth(assets):
    planned = shots(plan(assets, views="extra-restricted")).values()
    assert set(Counter((asset.id, shot.scene.name) for asset, shot in planned).values()) == {30}
    heading = np.exp(1j * np.radians([shot.camera.azimuth - shot.yaw for _, shot in planned]))
    assert abs(heading.mean()) < 0.1
    assert {shot.yaw for _, shot in shots(plan(assets, fixed_world=True)).values()} == {0}


def test_held_out_objects_stay_held_out(many):
    def ids(count, **options):
        return {asset.id for asset in plan(many(count), holdout=0.25, **options).objects}

    train, test = ids(400), ids(400, split="test")
    assert not train & test and len(train | test) == 400 and 70 < len(test) < 130
    assert ids(400, split="val") == train == ids(400, split="test", known_objects=True)
    assert test == ids(800, split="test", seed=7) & (train | test)
    assert all(f"m{int(name[1:]) ^ 1}" in test for name in test), "two colourings of one shape were parted"


def test_the_manifest_holds_out_a_shape_under_all_its_names(many):
    assets = many(10, {0: "test", 1: "train", 4: "val"})
    found = {split: {asset.id for asset in plan(assets, split=split).objects} for split in ("train", "val", "test")}
    assert found == {"test": {"m0", "m1"}, "val": {"m4", "m5"}, "train": {"m2", "m3", "m6", "m7", "m8", "m9"}}


@pytest.mark.parametrize("count, per_object", [(1, 1), (7, 300), (2, 20_000), (1544, 680)])
def test_shards_hold_every_sample_once_and_stay_few(many, count, per_object):
    shards = plan(many(count), per_object=per_object).shards
    covered = Counter()
    for span in (span for shard in shards for span in shard):
        assert span.numbers.start == covered[span.object_index]
        covered[span.object_index] += len(span.numbers)
    assert covered == dict.fromkeys(range(count), per_object)
    assert len(shards) < 400
