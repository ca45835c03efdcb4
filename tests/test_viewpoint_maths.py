"""The losses, bins and scores, against values that are worked out here by other means."""

import json
import math

import numpy as np
import pytest
import torch
from helpers import cli, write
from scipy.linalg import logm

import viewsphere as vs
from viewsphere.photos.labels import Labels
from viewsphere.viewpoint import losses
from viewsphere.viewpoint.angles import bin_of, mirrored, pose_error, read_out
from viewsphere.viewpoint.detector import vote
from viewsphere.viewpoint.drawing import front_direction
from viewsphere.viewpoint.objective import Seen, objective
from viewsphere.viewpoint.scoring import detection_scores

HEADER = "image,class,x1,y1,x2,y2,azimuth"


def unit(vector):
    return [x / math.hypot(*vector) for x in vector]


def geometric(scores, truth):
    total = math.log(sum(map(math.exp, scores)))
    logs = [x - total for x in scores]
    weights = [math.exp(-min(abs(truth % 360 - k), 360 - abs(truth % 360 - k)) / 3) for k in range(360)]
    return -sum(w * log for w, log in zip(weights, logs, strict=True)) / sum(weights)


def triplet(anchor, positive, negative, scale):
    near, far = (math.exp(scale * np.dot(unit(anchor), unit(x))) for x in (positive, negative))
    return (1 - near / (near + far)) ** 2 + (far / (near + far)) ** 2


def test_single_losses():
    scores = torch.zeros(1, 360)
    scores[0, 0] = math.log(359)
    assert losses.cross_entropy(scores, torch.tensor([359.7])).item() == pytest.approx(math.log(2))
    assert losses.geometric(torch.zeros(1, 360), torch.tensor([77.0])).item() == pytest.approx(math.log(360))
    for truth in (0, 1, 359, 180.4):
        assert losses.geometric(scores, torch.tensor([truth])).item() == pytest.approx(
            geometric(scores[0].tolist(), truth)
        )
    one, other = torch.tensor([[2.0, 0]] * 3), torch.tensor([[4.0, 3], [4, 3], [0, 1]])
    wanted = [0.2, (1 - math.sqrt(0.4)) ** 2 / 2, 0]
    assert losses.contrastive(one, other, torch.tensor([True, False, False])).tolist() == pytest.approx(wanted)
    assert losses.flip_distance(one, other).tolist() == pytest.approx([0.8, 0.8, 0])
    assert losses.triplet(one[:1], one[:1], other[2:], torch.tensor(math.log(3))).item() == pytest.approx(2 / 16)


@pytest.mark.parametrize("loss", ["cross-entropy", "geometric", "contrastive", "flip", "triplet", "viewpoint"])
def test_each_selectable_loss(loss):
    torch.manual_seed(0)
    azimuths = {"labelled": 358.0, "flipped": 2.0, "positive": 1.0, "negative": 100.0}
    roles = {
        role: Seen(torch.rand(1, 6), torch.randn(1, 3, 360), torch.tensor([[azimuth, np.nan, np.nan]]))
        for role, azimuth in azimuths.items()
    }
    x, flip, near, far = (own.embeddings[0].tolist() for own in roles.values())
    plain, of_flip = (geometric(roles[role].scores[0, 0].tolist(), azimuths[role]) for role in ("labelled", "flipped"))
    flip_loss = plain + of_flip + math.dist(unit(x), unit(flip)[::-1]) ** 2
    pairs = math.dist(unit(x), unit(near)) ** 2 / 2 + max(0, 1 - math.dist(unit(x), unit(far))) ** 2 / 2
    wanted = {
        "cross-entropy": -math.log(roles["labelled"].scores[0, 0].softmax(0)[358]),
        "geometric": plain,
        "contrastive": plain + pairs / 2,
        "flip": flip_loss,
        "triplet": plain + triplet(x, near, far, 2),
        "viewpoint": triplet(x, near, far, 2) + 5 * flip_loss,
    }
    roles |= {"left": roles["labelled"], "anchor": roles["labelled"], "right": roles["flipped"]}
    assert objective(loss, roles, torch.tensor(2.0)).item() == pytest.approx(wanted[loss], rel=1e-5)


def test_overlapping_boxes_of_a_class_vote_by_their_scores():
    boxes = torch.tensor([[0.0, 0, 10, 10], [1, 0, 11, 10], [0, 1, 10, 11], [0, 0, 10, 10], [8, 8, 20, 20]])
    chances = torch.eye(360)[[10, 200, 200, 50, 70]][:, None]
    scores, classes = torch.tensor([0.9, 0.6, 0.5, 0.99, 0.99]), torch.tensor([0, 0, 0, 1, 0])
    voted = vote(boxes, classes, scores, chances, torch.tensor([0]))[0, 0]
    assert voted[[10, 200]].tolist() == pytest.approx([0.45, 0.55])


def test_the_answer_is_the_heaviest_bin_and_symmetry_lowers_the_confidence():
    chances = np.zeros((2, 3, 360))
    chances[:, 1, 20], chances[:, 2, 350] = 1, 1
    chances[0, 0, [90, 356, 358, 3]] = 0.4, 0.2, 0.2, 0.2
    chances[1, 0, [30, 210]] = 0.51, 0.49
    spread, twofold = read_out(chances)
    assert spread == pytest.approx([359, 20, -10, 0.6, 0, 0, 0, 0], abs=0.01) and read_out(chances, False)[0, -1] == 90
    assert twofold[[0, 3]] == pytest.approx([30, 0.51])


def test_bins_are_centred_on_zero():
    assert bin_of(np.array([0, 7.4, 7.5, 352.4, 352.5, 352.6, 360]), 24).tolist() == [0, 0, 1, 23, 23, 0, 0]
    assert bin_of(np.array([44, 45, 314, 315]), 4).tolist() == [0, 1, 3, 0]


def test_pose_errors_are_turns_between_our_cameras():
    one, other = np.random.default_rng(0).uniform([0, -90, -180], [360, 90, 180], (2, 20, 3))
    for a, b, error in zip(one, other, pose_error(one, other), strict=True):
        first, second = (vs.Camera(x[0], 90 - x[1], x[2]).world_to_camera[:3, :3] for x in (a, b))
        assert error == pytest.approx(np.degrees(np.linalg.norm(logm(first.T @ second)) / math.sqrt(2)), abs=1e-3)
        assert front_direction(*mirrored(a[None])[0]) == pytest.approx(front_direction(*a) * [-1, 1, 1], abs=1e-6)
    assert pose_error(np.array([[350.0, 0, 0]]), np.array([[10, np.nan, 0]])) == [20]
    assert front_direction(90, 0, 0) == pytest.approx([-1, 0, 0])


def test_the_protocol_on_a_worked_example(tmp_path):
    truth = f"""{HEADER},difficult
a,car,1,1,10,10,0,0
a,car,21,1,30,10,90,0
b,car,1,1,10,10,,0
b,car,21,1,30,10,0,1
c,car,1,1,10,10,180,0
a,bottle,1,1,10,10,0,0
"""
    # In order: right; on a difficult object; the wrong bin, at an overlap of just 0.5; that object again; no azimuth.
    found = """Detections
Image;Class;X1;Y1;X2;Y2;Score;Azimuth
b.jpg;Car;1;1;10;10;0,5;0
a.jpg;car;1;1;10;10;0,9;\N{MINUS SIGN}7
b.jpg;car;21;1;30;10;0,8;0
a.jpg;car;21;1;25;10;0,7;98
a.jpg;car;21;1;30;10;0,6;90
"""
    files = ["--truth", write(tmp_path / "t.csv", truth), "--detections", write(tmp_path / "d.csv", found)]
    assert cli("viewpoint", "score", *files, "--out", tmp_path / "out").returncode == 0
    scores = json.loads((tmp_path / "out/results.json").read_text())
    assert scores["mAP"] == pytest.approx(25 * (1 + 2 / 3 + 3 / 5))
    assert scores["mAVP24"] == pytest.approx(25 * (1 + 1 / 3 + 1 / 5))
    assert scores["mAVP24_upper"] == pytest.approx(25 * (1 + 2 / 5 + 2 / 5))
    assert scores["mAVP4"] == pytest.approx(25 * (1 + 2 / 3 + 2 / 5))
    assert (scores["accuracy30"], scores["median_error"], scores["averaged"]) == (100, 7.5, ["car"])


def test_a_detection_has_no_second_choice():
    truth = Labels.of(["a"] * 2, ["car"] * 2, [[0, 0, 10, 10], [0, 0, 10, 12]], np.zeros((2, 3)))
    assert detection_scores(truth, truth)["mAVP24"] == 100
    assert detection_scores(truth, truth[[0, 0]])["mAP"] == 50
    assert detection_scores(truth, truth[:0])["mAP"] == 0


@pytest.mark.parametrize(
    "row, message",
    [
        ("x,car,1,1,10,10,0,1", "no image in common"),
        ("a,cars,1,1,10,10,0,1", r"no class named car \(perhaps cars\)"),
        ("a,car,8,8,3,3,0,1", "line 2: the box"),
        ("a,car,1,1,10,10,left,1", "line 2: azimuth must be a number"),
        ("a,car,1,1,10,10,0,nan", "line 2: score must be a number"),
    ],
)
def test_detections_that_do_not_fit_the_truth_are_refused(tmp_path, row, message):
    truth, found = (
        write(tmp_path / "t.csv", f"{HEADER}\na,car,1,1,10,10,0"),
        write(tmp_path / "d.csv", f"{HEADER},score\n{row}"),
    )
    with pytest.raises(vs.UserError, match=message):
        vs.score_viewpoints(truth, found, tmp_path / "out")
