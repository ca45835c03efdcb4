"""Time `viewsphere prepare` on a folder of meshes, and on one of 5 million triangles with three 8K textures.

python perf/prepare_speed.py MESHES --out SCRATCH
"""

import shutil
from pathlib import Path

import cyclopts
from heavy import scan
from measures import measure_command

from viewsphere.assets.catalog import Catalog


def main(meshes: Path, *, out: Path):
    if not (heavy := out / "heavy/scan.glb").exists():
        heavy.parent.mkdir(parents=True)
        heavy.write_bytes(scan(5_000_000, 8192))
    shutil.rmtree(out / "assets", ignore_errors=True)
    print("| | meshes | seconds | CPU-seconds a mesh | peak memory, GB |\n|---|---|---|---|---|")
    for name, source in (("folder", meshes), ("folder, again", meshes), ("5 million triangles", heavy)):
        cost = measure_command("prepare", source, "--out", out / "assets" / source.name)
        count = len(Catalog.load(out / "assets" / source.name).assets)
        print(f"| {name} | {count} | {cost.seconds:.1f} | {cost.cpu_seconds / count:.3f} | {cost.bytes / 1e9:.2f} |")


if __name__ == "__main__":
    cyclopts.run(main)
