import csv
import json
from collections import Counter

import cv2
import numpy as np
import OpenEXR
import pytest
from helpers import decoded, members, write
from PIL import Image

import viewsphere as vs
from viewsphere.assets.backgrounds import find_scenes
from viewsphere.assets.downloads.objaverse_selection import DIVERSITY
from viewsphere.assets.scene_kinds import suitable_kinds
from viewsphere.assets.scenes import BUILT_IN
from viewsphere.assets.shapenet import SYNSETS
from viewsphere.render.plan import Plan

SMALL = {"views": "full", "size": 32, "quality": "draft", "format": "png"}
PASCAL = "aeroplane bicycle boat bottle bus car chair diningtable motorbike sofa train tvmonitor".split()  # noqa: SIM905


def picture(path, colour=(10, 200, 30), size=(40, 30)):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.new("RGB", size, colour).save(path)


def test_formats_and_layouts_are_recognised(tmp_path):
    for name in ("SUN397/a/apartment_building/outdoor/sun_a.jpg", "train/Living_Room/1.JPG", "data_256/h/harbor/1.jpg"):
        picture(tmp_path / name)
    ramp = np.linspace(0, 255, 512)
    for name, row in (("panorama", 128 + 100 * np.sin(ramp / 255 * 2 * np.pi)), ("wide", ramp)):
        Image.fromarray(np.tile(row.astype(np.uint8), (256, 1))).save(write(tmp_path / f"sky/{name}.png", ""))
    cv2.imwrite(str(tmp_path / "sky/light.hdr"), np.ones((16, 32, 3), np.float32))
    cv2.imwrite(str(tmp_path / "sky/square.hdr"), np.ones((16, 16, 3), np.float32))
    OpenEXR.File({}, {"RGB": np.ones((16, 32, 3), np.float32)}).write(str(tmp_path / "sky/light.exr"))
    write(tmp_path / "sky/broken.jpg", "not a picture")
    write(tmp_path / "sky/broken.exr", "not a picture")
    assert {scene.name: (scene.kind, scene.is_panorama) for scene in find_scenes(tmp_path)} == {
        "SUN397/a/apartment_building/outdoor/sun_a.jpg": ("apartment building outdoor", False),
        "train/Living_Room/1.JPG": ("living room", False),
        "data_256/h/harbor/1.jpg": ("harbor", False),
        "sky/wide.png": ("sky", False),
        **dict.fromkeys(("sky/panorama.png", "sky/light.hdr", "sky/light.exr"), ("sky", True)),
    }


def test_panoramas_of_any_brightness_give_the_same_exposure(assets, tmp_path):
    (tmp_path / "scenes").mkdir()
    for name, level in (("dim", 0.001), ("bright", 500)):
        cv2.imwrite(str(tmp_path / f"scenes/{name}.hdr"), np.full((16, 32, 3), level, np.float32))
    data = vs.render_dataset(
        assets, tmp_path / "data", vs.RenderSettings(**SMALL, per_scene=1, scenes=str(tmp_path / "scenes"))
    )
    corners = np.array([data.image(sample)[0, 0] for sample in range(12)])
    assert corners.min() > 150 and np.ptp(corners) <= 1


def test_photos_go_behind_the_object_under_varied_light_and_are_credited(assets, tmp_path):
    colours = {"sea/a.png": (0, 40, 255), "sea/b.png": (255, 255, 255), "road/c.png": (3, 3, 3)}
    for name, colour in colours.items():
        picture(tmp_path / "scenes" / name, colour)
    write(tmp_path / "scenes/manifest.csv", "file,author,license\nsea/a.png,=A. Maker,CC BY 4.0\n")
    settings = vs.RenderSettings(**SMALL, per_object=6, scenes=str(tmp_path / "scenes"))
    data = vs.render_dataset(assets, tmp_path / "data", settings)
    labels = [data.labels(sample) for sample in range(36)]
    for sample, label in enumerate(labels):
        assert np.abs(data.image(sample)[data.mask(sample) == 0].astype(int) - colours[label["scene"]]).max() <= 1
    assert len({label["light"] for label in labels}) > 4
    credits = list(csv.reader((data.folder / "attribution.csv").read_text("utf-8-sig").splitlines()))
    assert ["scene", "sea/a.png", "'=A. Maker", "CC BY 4.0"] in credits
    assert {row[1] for row in credits} >= {label[key] for label in labels for key in ("object", "scene", "light")}

    picture(tmp_path / "scenes/sea/b.png", (9, 9, 9))
    with pytest.raises(vs.UserError, match=r"sea/b\.png"):
        vs.render_dataset(assets, tmp_path / "data", settings)


def test_with_many_scenes_classes_stay_equally_served(assets, tmp_path):
    for number in range(150):
        picture(tmp_path / ("sea" if number < 130 else "street" if number < 145 else "kitchen") / f"{number}.png")
    with pytest.raises(vs.UserError, match="--per-object"):
        Plan(assets, vs.RenderSettings(views="full", scenes=str(tmp_path)))

    def kinds(**options):
        plan = Plan(assets, vs.RenderSettings(views="full", scenes=str(tmp_path), per_object=30, **options))
        shots = [(asset.category, plan.shot(asset, number)) for asset in plan.objects for number in range(30)]
        assert len({shot.scene.name for _, shot in shots}) > 40 and len({shot.key for _, shot in shots}) == 180
        return Counter((category, shot.scene.kind) for category, shot in shots)

    assert list(kinds().values()) == [20] * 9
    assert kinds(backgrounds="category") == {("boat", "sea"): 60, ("car", "street"): 60, ("chair", "kitchen"): 60}


def test_the_table_covers_the_known_categories_on_the_built_in_scenes():
    suitable = suitable_kinds([*PASCAL, *SYNSETS.values(), *DIVERSITY], BUILT_IN.values(), None)
    assert suitable["boat"] == ["harbour"] and "interior" not in suitable["car"] and suitable["sofa"] == ["interior"]


def test_a_category_with_no_scene_is_reported_until_the_table_is_extended(tmp_path):
    with pytest.raises(vs.UserError, match="No scene suits boat, zeppelin"):
        suitable_kinds(["car", "zeppelin", "boat"], ["street", "moon"], None)
    extra = write(tmp_path / "kinds.csv", "category,kind\nZeppelin,Moon\ncar,moon\n")
    assert suitable_kinds(["car", "zeppelin"], ["street", "moon"], extra) == {
        "car": ["moon", "street"],
        "zeppelin": ["moon"],
    }


def test_no_background_gives_rgba_whose_alpha_is_the_mask(assets, tmp_path, engine):
    settings = vs.RenderSettings(views="full", size=32, per_scene=1, backgrounds="none", engine=engine)
    stored = members(vs.render_dataset(assets, tmp_path, settings).folder)
    keys = [name.removesuffix(".json") for name in stored if name.endswith(".json")]
    assert len(keys) == 24
    for key in keys:
        image, mask = decoded(stored[f"{key}.png"]), decoded(stored[f"{key}.mask.png"])
        assert (image[..., 3] == mask).all() and not image[mask == 0].any() and image[mask > 128, :3].any()
        assert json.loads(stored[f"{key}.json"])["bbox"]
