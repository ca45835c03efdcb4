"""Does a classifier that was trained on raster images work on Cycles images of the same views?

python perf/transfer.py ASSETS --out SCRATCH
"""

from pathlib import Path

import cyclopts

import viewsphere as vs


def main(assets: Path, *, out: Path, size: int = 64, per_scene: int = 10, test_per_scene: int = 2, epochs: int = 12):
    def render(engine, split, count):
        settings = vs.RenderSettings(views="full", size=size, engine=engine, split=split, per_scene=count)
        return vs.render_dataset(assets, out / f"{engine}-{split}", settings)

    run = vs.train(render("raster", "train", per_scene), out / "run", vs.TrainSettings(epochs=epochs))
    print(vs.evaluate(run, [render(engine, "test", test_per_scene) for engine in ("raster", "cycles")], out / "scores"))


if __name__ == "__main__":
    cyclopts.run(main)
