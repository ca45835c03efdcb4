"""Tables 1 and 2 of Divon and Tal's paper in miniature, on renders of objects that training never saw."""

import argparse
from pathlib import Path

import numpy as np

import viewsphere as vs
from viewsphere.benchmarks.estimators import EstimatorEntry, Searched
from viewsphere.photos.labels import Labels
from viewsphere.viewpoint.angles import read_out
from viewsphere.viewpoint.scoring import detection_scores, estimates_as_labels

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("table", type=int, choices=(1, 2))
parser.add_argument("train", type=vs.Dataset)
parser.add_argument("test", type=vs.Dataset)
parser.add_argument("--out", type=Path, required=True)
parser.add_argument("--detector", type=vs.Run, help="for table 1: a detector that was trained on TRAIN")
parser.add_argument("--videos", type=Path, help="for table 1")
parser.add_argument("--steps", type=int, default=300)
parser.add_argument("--seeds", type=int, nargs="+", default=[0], help="for table 2")
options = parser.parse_args()


def on_scenes(title, run, voting=True):
    """Without voting, the answer is the likeliest degree of the best box."""
    scenes, model, found = Searched(EstimatorEntry(title, run, options.test, {}), "scenes"), vs.load_estimator(run), []
    for start in range(0, len(scenes), 20):
        numbers = range(start, min(start + 20, len(scenes)))
        for n, own in zip(numbers, model.detect([scenes.scene(n).image for n in numbers], voting), strict=True):
            names, estimates = np.array(run.classes)[own.classes], read_out(own.distributions, voting)
            found.append(estimates_as_labels([n] * len(names), names, own.boxes, own.scores, estimates))
    scores = detection_scores(scenes.truth(), Labels.joined(found))
    print(f"| {title} | {scores['mAP']:.1f} | {scores['mAVP24']:.1f} |", flush=True)


if options.table == 1:
    on_scenes("architecture", options.detector, voting=False)
    on_scenes("integration", options.detector)
    more = vs.ViewpointSettings(**options.detector.record["settings"]).but(
        start_from=options.detector.folder,
        detector_steps=0,
        synthetic_steps=options.steps,
        batch_size=4,
        learning_rate=1e-4,
    )
    on_scenes("the same loss for longer", vs.train_estimator(options.train, options.out / "longer", more))
    more = more.but(loss="viewpoint", easy_triplets=None)
    on_scenes("loss", run := vs.train_estimator(options.train, options.out / "loss", more))
    more = more.but(start_from=run.folder, synthetic_steps=0, videos=options.videos, video_steps=options.steps // 3)
    on_scenes("data", vs.train_estimator(options.train, options.out / "data", more))
else:
    base = vs.ViewpointSettings(
        pretrained=True, size=48, batch_size=16, synthetic_steps=options.steps, randomise="none"
    )
    base = base.but(synthetic_trains="all", learning_rate=0.001)
    for seed in options.seeds:
        for loss in ("cross-entropy", "geometric", "contrastive", "flip", "triplet", "viewpoint"):
            run = vs.train_estimator(options.train, options.out / f"{loss}-{seed}", base.but(loss=loss, seed=seed))
            (own,) = vs.evaluate(run, options.test, options.out / f"{loss}-{seed}-scores").contenders[0].answers
            truth = Searched(own.entry, "pictures").truth()
            found = estimates_as_labels(truth.image, truth.category, truth.box, own.clean[:, 3], own.clean)
            figures = (detection_scores(truth, found)["mAVP24"], 100 * own.score.all.accuracy)
            print(f"| {loss} | {seed} | {figures[0]:.1f} | {figures[1]:.1f} |", flush=True)
