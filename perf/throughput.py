"""Images a second and peak memory of the raster engine, for a tenth of some assets and for all of them.

python perf/throughput.py ASSETS --out SCRATCH [--device gpu]
"""

import shutil
from dataclasses import replace
from pathlib import Path

import cyclopts
from measures import measure_command

from viewsphere import Dataset
from viewsphere.assets.catalog import Catalog


def main(assets: Path, *, out: Path, device: str = "cpu", per_scene: int = 30):
    catalog = Catalog.load(shutil.copytree(assets, out / "assets", dirs_exist_ok=True))
    # Every tenth in order of weight, so that both jobs have the same mix.
    ranked = sorted(catalog.assets, key=lambda asset: asset.triangles)[: len(catalog.assets) // 10 * 10]
    print("| objects | images | seconds | images a second | peak memory, GB | device |\n" + "|---" * 6 + "|")
    for chosen in (ranked[5::10], ranked):
        replace(catalog, assets=chosen).save(out / "assets")
        shutil.rmtree(out / "images", ignore_errors=True)
        options = ("--views=full", "--engine=raster", f"--device={device}", f"--per-scene={per_scene}")
        cost = measure_command("render", out / "assets", "--out", out / "images", *options)
        data = Dataset(out / "images")
        figures = f"{cost.seconds:.1f} | {len(data) / cost.seconds:.0f} | {cost.bytes / 1e9:.2f}"
        print(f"| {len(chosen)} | {len(data)} | {figures} | {data.description['versions'][0]['device']} |")


if __name__ == "__main__":
    cyclopts.run(main)
