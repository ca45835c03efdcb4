import csv
import json
import shutil
import signal
from dataclasses import replace

import av
import numpy as np
import pytest
import torch
from helpers import cli, write
from PIL import Image
from scipy.io import savemat
from torchvision.models.detection import fasterrcnn_resnet50_fpn

import viewsphere as vs
from viewsphere.assets.catalog import Catalog
from viewsphere.photos.labelled import LabelledPhotos
from viewsphere.photos.videos import find_clips
from viewsphere.render.plan import Plan
from viewsphere.support.errors import Interrupted
from viewsphere.training.logs import read_log
from viewsphere.training.networks import torchvision_file
from viewsphere.training.trainer import Trainer
from viewsphere.viewpoint import coco
from viewsphere.viewpoint.angles import apart
from viewsphere.viewpoint.networks import build
from viewsphere.viewpoint.randomising import Cutout, Randomiser
from viewsphere.viewpoint.sources import Renders
from viewsphere.viewpoint.training import plan_stages

LEVEL = {"views": "polar=70:85", "engine": "raster", "size": 48, "passes": "background", "aim": 0.02}
SMALL = vs.ViewpointSettings(backbone="test_resnet", size=64, batch_size=2)
STEPS = {f"{stage}_steps": 2 for stage in ("detector", "synthetic", "real", "refine", "video")}
HEADER = "image,class,x1,y1,x2,y2,azimuth,elevation,theta\n"


@pytest.fixture(scope="module")
def renders(tiny):
    return tiny(**LEVEL, per_scene=30)


@pytest.fixture(scope="module")
def unseen(tiny):
    return tiny(**LEVEL, split="test", per_scene=3)


@pytest.fixture(scope="module")
def photos(tiny, tmp_path_factory):
    """A CSV file with its photos, and beside it a video and a folder of frames."""
    folder, data = tmp_path_factory.mktemp("photos"), tiny(**LEVEL, split="val", per_scene=1)
    rows = []
    for n in range(len(data)):
        Image.fromarray(data.image(n)).resize((96, 96)).crop((0, 0, 96 + n, 96)).save(folder / f"{n}.png")
        box = 2 * data.boxes()[n] + [1, 1, 0, 0]
        rows.append(",".join(map(str, [n, data.labels(n)["category"], *box, *data.angles()[n]])))
    videos = tmp_path_factory.mktemp("videos")
    (videos / "car").mkdir(), (videos / "Boat/frames").mkdir(parents=True)
    with av.open(str(videos / "car/a:b.mp4"), "w") as video:
        stream = video.add_stream("mpeg4", 10, width=48, height=48)
        for n in range(12):
            video.mux(stream.encode(av.VideoFrame.from_ndarray(data.image(n))))
            Image.fromarray(data.image(n)).save(videos / f"Boat/frames/take{n % 2}_{n}.png")
        video.mux(stream.encode())
    return write(folder / "labels.csv", HEADER + "\n".join(rows)), videos


@pytest.fixture(scope="module")
def learnt(renders, tmp_path_factory):
    settings = SMALL.but(size=48, batch_size=24, synthetic_steps=200, learning_rate=0.002, randomise="none")
    return vs.train_estimator(renders, tmp_path_factory.mktemp("learnt"), settings)


@pytest.fixture(scope="module", params=["crop", "detector"])
def staged(request, renders, photos, tmp_path_factory):
    """Two steps of each of the paper's stages."""
    settings = SMALL.but(architecture=request.param, real=photos[0], videos=photos[1], loss="viewpoint", **STEPS)
    settings = settings.but(video_gap=3)
    return settings, vs.train_estimator(renders, tmp_path_factory.mktemp("staged"), settings)


def table(path):
    with path.open(encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


def test_an_estimator_learns_from_the_objects_and_not_their_backgrounds(learnt, unseen, tmp_path):
    (score,) = vs.evaluate(learnt, unseen, tmp_path, vs.EvaluateSettings(corruptions=True, subset=3)).scores
    assert score.id.accuracy > 0.4 and score.all.corrupted.count == 3
    assert score.background.accuracy < score.background.guessing + 0.12 < 0.33
    assert {"angle-errors.pdf", "embeddings.pdf"} <= {path.name for path in tmp_path.glob("figures/*")}


def test_every_stage_runs_and_an_interrupted_run_ends_the_same(staged, renders, tmp_path, monkeypatch):
    (settings, run), take_step = staged, Trainer.take_step
    stages = [line["stage"] for line in read_log(run.folder)]
    assert stages == ["detector"] * settings.is_detector + ["synthetic", "real", "refine", "video"]

    def disturbed(trainer, batch):
        before = trainer.weights()
        take_step(trainer, batch)
        changed = {
            name.split(".")[0] for name, value in trainer.weights().items() if not torch.equal(value, before[name])
        }
        parts[trainer.plan(trainer.step - 1)[0].split()[0]] = changed
        if trainer.step == 3:
            signal.raise_signal(signal.SIGTERM)

    parts = {}
    monkeypatch.setattr(Trainer, "take_step", disturbed)
    with pytest.raises(Interrupted):
        vs.train_estimator(renders, tmp_path, settings)
    assert vs.train_estimator(renders, tmp_path, settings).record["weights_sha256"] == run.record["weights_sha256"]
    alone = [stage for stage in stages if parts[stage] == {"head"}]
    assert alone == ["synthetic"] * settings.is_detector + ["refine", "video"]


def test_an_untrained_network_is_never_frozen(renders):
    source = Renders(renders, renders.targets, ())

    def is_frozen(classes=("car",), **options):
        return plan_stages(vs.ViewpointSettings(**options), list(classes), source, None)[-1].head_alone

    detector = {"architecture": "detector", "backbone": "resnet50", "detector_steps": 0}
    assert is_frozen(pretrained=True) and is_frozen(**detector, coco=True) and is_frozen(architecture="detector")
    assert not (is_frozen() or is_frozen(**detector, pretrained=True) or is_frozen(["teapot"], **detector, coco=True))


def test_photos_that_were_trained_on_are_refused_under_any_name(staged, photos, tmp_path):
    shutil.copy(photos[0].with_name("3.png"), tmp_path / "new.png")
    with pytest.raises(vs.UserError, match=r"photos that .* has seen"):
        vs.evaluate(staged[1], write(tmp_path / "test.csv", HEADER + "new,car,1,1,9,9,0,0,0"), tmp_path / "out")


def test_flips_never_carry_a_one_sided_range_into_unseen_views(tiny, tmp_path):
    assert not Renders(tiny(), tiny().targets, ()).may_flip
    with pytest.raises(vs.UserError, match="mirror images"):
        vs.train_estimator(tiny(), tmp_path, SMALL.but(loss="flip"))


def test_objects_with_no_front_are_left_out_and_counted(assets, tmp_path, capsys):
    catalog = Catalog.load(folder := shutil.copytree(assets, tmp_path / "assets"))
    replace(catalog, assets=[replace(a, front_known=a.category != "boat") for a in catalog.assets]).save(folder)
    settings = vs.RenderSettings(**LEVEL, per_scene=1)
    assert (
        len(Plan(folder, settings.but(known_fronts=True)).objects) == 4 and "left out 2 of 6" in capsys.readouterr().err
    )
    run = vs.train_estimator(
        vs.render_dataset(folder, tmp_path / "data", settings), tmp_path / "run", SMALL.but(**STEPS)
    )
    assert (run.classes, run.record["objects_without_front"]) == (["car", "chair"], 2)


def test_views_follow_a_label_file(assets, tmp_path):
    rows = [f"{n},car,1,1,9,9,{(355 + n % 10) % 360},{10 + n % 3},{5 + n % 2}" for n in range(50)]
    labels = write(tmp_path / "train.csv", HEADER + "\n".join(rows))
    plan = Plan(assets, vs.RenderSettings(views="full", view_labels=labels, per_scene=100))
    for category, share in (("car", 0.8), ("boat", 0)):
        asset = next(asset for asset in plan.objects if asset.category == category)
        cameras = [plan.shot(asset, number).camera for number in range(400)]
        alike = [apart(c.azimuth, 0) < 12 and abs(c.polar - 79) < 4 and abs(c.tilt - 5.5) < 2 for c in cameras]
        assert np.mean(alike) == pytest.approx(share, abs=0.06)
        assert len({round(camera.azimuth / 45) % 8 for camera in cameras}) == 8


def test_triplets_go_from_easy_to_hard(renders):
    source, chance = Renders(renders, renders.targets, ()), np.random.default_rng(0)
    references = [source.reference(chance) for _ in range(200)]
    others = [[source.positive(n, chance), *(source.negative(n, easy, chance) for easy in (1, 0))] for n in references]
    gaps = apart(source.angles[others, 0], source.angles[references, :1])
    assert (renders.targets[others] == renders.targets[references, None]).all() and gaps[:, 0].min() > 0
    assert np.mean(gaps[:, 0] <= 5) > 0.97 and gaps[:, 1:].mean(axis=0) == pytest.approx([100, 15], rel=0.05)


@pytest.mark.parametrize("seed", range(20))
def test_a_composed_scenes_boxes_lie_on_its_objects_also_when_flipped(seed):
    colours = ["red", "lime", "blue"]
    cutouts = [
        Cutout(
            Image.new("RGB", (30, 12 + 9 * n), colour), Image.new("L", (30, 12 + 9 * n), 255), n, np.array([30, 5, 9])
        )
        for n, colour in enumerate(colours)
    ]
    scene = Randomiser(["truncation"], np.random.default_rng(seed)).scene(Image.new("RGB", (8, 8)), cutouts, 100)
    for picture, angles in ((scene, [30, 5, 9]), (scene.flipped(), [330, 5, -9])):
        assert picture.classes[0] == 0 and picture.angles[0].tolist() == angles
        for box, target in zip(picture.boxes, picture.classes, strict=True):
            assert list(picture.image.getchannel(int(target)).getbbox()) == box.tolist()


def test_pascal3d_in_its_own_layout(tmp_path):
    def thing(name, box, **view):
        return {
            "class": name,
            "bbox": np.array(box),
            "difficult": 0,
            "truncated": 0,
            "occluded": 0,
            "viewpoint": view or [],
        }

    fitted = {
        "azimuth": 72.5,
        "elevation": -38,
        "theta": -8,
        "distance": 5,
        "azimuth_coarse": 50,
        "elevation_coarse": -30,
    }
    coarse = fitted | {"azimuth": 0, "elevation": 0, "theta": 0, "distance": 0}
    both = [
        thing("car", [1, 1, 20, 10], **fitted),
        thing("person", [1, 1, 5, 5]),
        thing("boat", [3, 3, 9, 9], **coarse),
    ]
    records = {
        "car_pascal/v.jpg": both,
        "boat_pascal/v.jpg": both,
        "car_pascal/t.jpg": both[:1],
        "car_imagenet/n.JPEG": both[:1],
    }
    for name, objects in records.items():
        stored = np.array([tuple(o.values()) for o in objects], [(key, object) for key in objects[0]])
        savemat(write((tmp_path / "Annotations" / name).with_suffix(".mat"), ""), {"record": {"objects": stored}})
        Image.new("RGB", (30, 20)).save(write(tmp_path / "Images" / name, ""), "jpeg")
    Image.new("RGB", (30, 20)).save(write(tmp_path / "PASCAL/VOCdevkit/VOC2012/JPEGImages/empty.jpg", ""))
    for part, names in {"val": "v\nempty\n", "train": "t\n"}.items():
        write(tmp_path / f"PASCAL/VOCdevkit/VOC2012/ImageSets/Main/{part}.txt", names)
    test = LabelledPhotos(tmp_path, "val")
    assert (test.classes, sorted(test.files), test.boxes().tolist()) == (
        ["boat", "car"],
        ["empty", "v"],
        [[2, 2, 9, 9], [0, 0, 20, 10]],
    )
    np.testing.assert_equal(test.angles(), [[50, -30, np.nan], [72.5, -38, -8]])
    assert LabelledPhotos(tmp_path, "train").labels.image.tolist() == ["t", "n"]


def test_frames_are_in_order_and_takes_apart(photos):
    even, odd, video = find_clips(photos[1], 2)
    assert [path.stem for path in even.frames] == [f"take0_{n}" for n in range(0, 12, 2)]
    assert (odd.category, video.category, len(video.frames)) == ("boat", "car", 12)


def test_predictions_can_be_scored_and_agree_with_evaluate(learnt, photos, tmp_path):
    result = cli(
        "viewpoint",
        "predict",
        learnt.folder,
        shutil.copytree(photos[0].parent, tmp_path / "in/below").parent,
        "--boxes",
        photos[0],
        "--out",
        tmp_path / "p",
    )
    assert result.returncode == 0, result.stderr
    scores = vs.score_viewpoints(photos[0], tmp_path / "p/predictions.csv", tmp_path / "s")
    (score,) = vs.evaluate(learnt, photos[0], tmp_path / "e").scores
    assert scores["mAP"] == 100 and scores["accuracy30"] == pytest.approx(100 * score.all.class_accuracy)
    assert scores["median_error"] == pytest.approx(score.all.pose["class_median_error"], abs=0.01)
    assert len(list(tmp_path.glob("p/pictures/below/*.jpg"))) == 24


def test_predict_turns_photos_upright_and_reads_videos(learnt, unseen, photos, tmp_path):
    picture, exif = Image.fromarray(unseen.image(0)).resize((60, 48)), Image.Exif()
    exif[0x112] = 6
    picture.save(write(tmp_path / "in/plain.png", ""))
    picture.rotate(90, expand=True).save(tmp_path / "in/turned.png", exif=exif)
    settings = vs.PredictSettings(category="Car", every=5)
    rows = table(
        vs.predict_viewpoints(learnt, [tmp_path / "in", photos[1] / "car/a:b.mp4"], tmp_path / "out", settings)
    )
    assert [row.pop("image") for row in rows][2:] == [f"a:b.mp4/{n:06d}" for n in (0, 5, 10)] and rows[0] == rows[1]
    Image.new("RGB", (3, 900)).save(tmp_path / "thin.png")
    assert len(table(vs.predict_viewpoints(learnt, tmp_path / "thin.png", tmp_path / "thin", settings))) == 1
    with pytest.raises(vs.UserError, match="--boxes"):
        vs.predict_viewpoints(learnt, tmp_path / "in", tmp_path / "other")


def test_the_detector_learns_to_find_objects(renders, unseen, tmp_path):
    settings = SMALL.but(architecture="detector", size=96, batch_size=4, detector_steps=150, synthetic_steps=0)
    run = vs.train_estimator(renders, tmp_path / "run", settings.but(learning_rate=0.002, randomise="none"))
    assert vs.load_estimator(run).rcnn.rpn.anchor_generator.sizes == [(64,), (128,), (256,), (512,)]
    (score,) = vs.evaluate(run, unseen, tmp_path / "out").scores
    assert score.detection["pictures"]["mAP"] > 15 and score.detection["scenes"]["mAP"] > 10
    model, square = vs.load_estimator(run), Image.fromarray(unseen.image(0))
    (_, after), (alone,) = model.detect([square.resize((1000, 250)), square]), vs.load_estimator(run).detect([square])
    assert np.array_equal(after.boxes, alone.boxes)
    Image.fromarray(unseen.image(0)).resize((480, 480)).save(tmp_path / "large.png")
    rows = table(vs.predict_viewpoints(run, tmp_path / "large.png", tmp_path / "found"))
    assert 200 < max(float(row["x2"]) for row in rows) <= 480


def test_coco_weights_carry_over_by_class_name():
    source = fasterrcnn_resnet50_fpn(weights=None, weights_backbone=None)
    torch.save(source.state_dict(), write(torchvision_file(coco.WEIGHTS), ""))
    settings = vs.ViewpointSettings(architecture="detector", backbone="resnet50", coco=True)
    ours = build(settings, ["sofa", "teapot"], first_weights=True).rcnn
    images = torch.rand(1, 3, 64, 64)
    assert torch.allclose(ours.backbone.body.layer4[2].conv3.weight, source.backbone.body.layer4[2].conv3.weight)
    assert torch.allclose(ours.backbone(images)["0"], source.eval().backbone(images)["1"], rtol=1e-3, atol=1e-2)
    assert torch.equal(*(m.roi_heads.box_predictor.cls_score.weight[n] for m, n in ((ours, [0, 1]), (source, [0, 63]))))


def test_a_study_of_estimators(assets, photos, tmp_path):
    text = f"""
    source = "{assets}"
    levels = ["fixed", "full"]
    models = []
    photos = "{photos[0]}"
    render = {{size = 32, engine = "raster", per_scene = 1}}
    viewpoint = {{backbone = "test_resnet", size = 64, batch_size = 2, synthetic_steps = 2, detector_steps = 2}}
    evaluate = {{corruptions = false}}
    [estimators.crops]
    [estimators.joint]
    architecture = "detector"
    levels = ["full"]
    """
    results = vs.run_study(write(tmp_path / "study.toml", text), tmp_path / "out")
    assert [(row["level"], row["model"]) for row in results.table.rows] == [
        ("fixed", "crops"),
        ("full", "crops"),
        ("full", "joint"),
    ]
    scores = json.loads((tmp_path / "out/results.json").read_text())["scores"]
    assert [bool(score["detection"]) for score in scores if score["dataset"] == "photos"] == [False, False, True]
    wrong = text.replace(str(photos[0]), str(write(tmp_path / "cats/labels.csv", HEADER + "0,cat,1,1,9,9,0,0,0")))
    shutil.copy(photos[0].with_name("0.png"), tmp_path / "cats")
    with pytest.raises(vs.UserError, match="no class named cat"):
        vs.run_study(write(tmp_path / "study.toml", wrong), tmp_path / "refused")
    assert not (tmp_path / "refused/data").exists()


def test_a_box_outside_its_photo_stops_training_before_its_first_step(renders, photos, tmp_path):
    shutil.copy(photos[0].with_name("0.png"), tmp_path)
    real = write(tmp_path / "labels.csv", HEADER + "0,car,500,500,600,600,0,0,0")
    with pytest.raises(vs.UserError, match="A box lies outside"):
        vs.train_estimator(renders, tmp_path / "run", SMALL.but(real=real))
    assert not (tmp_path / "run").exists()
