"""How soon the default optimiser and schedule reach the accuracy of the diversity paper's, on the same images."""

import argparse
import time
from pathlib import Path

import viewsphere as vs

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("train")
parser.add_argument("test")
parser.add_argument("--out", type=Path, required=True)
parser.add_argument("--epochs", type=int, nargs="+", default=[5, 10], help="of the default recipe")
options = parser.parse_args()

paper = vs.TrainSettings(epochs=30, optimiser="sgd", schedule="steps", batch_size=32)
for settings in (*(vs.TrainSettings(epochs=epochs) for epochs in options.epochs), paper):
    name, start = f"{settings.optimiser}-{settings.epochs}", time.process_time()
    run = vs.train(options.train, options.out / name, settings)
    seconds = time.process_time() - start
    (score,) = vs.evaluate(run, options.test, options.out / f"{name}-scores").scores
    print(f"| {settings.optimiser} | {settings.epochs} | {seconds:.0f} | {100 * score.all.accuracy:.1f} |", flush=True)
