"""The raster engine on real meshes subdivided to 100,000 and a million triangles, beside the light originals.

python perf/heavy_meshes.py ASSETS --out SCRATCH

Quality is measured against converged Cycles images of the unreduced meshes.
"""

from pathlib import Path

import cyclopts
from heavy import subdivided
from measures import mask_ious, median, object_psnrs, pick_assets, time_render

import viewsphere as vs
from viewsphere.assets.catalog import Catalog
from viewsphere.support.files import write_bytes
from viewsphere.support.hardware import allotted_cores


def main(assets: Path, *, out: Path, objects: int = 4, seed: int = 0):
    light = pick_assets(assets, out / "light", objects, seed)
    converged = vs.RenderSettings(views="full", per_scene=1, quality="reference", format="png")
    cases = {"light": (light, None)}
    for triangles in (100_000, 1_000_000):
        folder = out / str(triangles)
        for asset in Catalog.load(light).assets:
            if not (path := (folder / "meshes" / asset.id).with_suffix(".glb")).exists():
                write_bytes(path, subdivided(light / asset.file, triangles))
        vs.prepare(folder / "meshes", folder / "reduced")
        vs.prepare(folder / "meshes", folder / "whole", vs.PrepareSettings(detail=0))
        cases[f"{triangles:,}"] = (folder / "reduced", vs.render_dataset(folder / "whole", folder / "truth", converged))

    print("| triangles | prepared | core-ms an image | x light | PSNR | mask IoU |\n" + "|---" * 6 + "|")
    times = {}
    for name, (prepared, truth) in cases.items():
        times[name], images = time_render(prepared, out / "images", 30, "--engine=raster", "--device=cpu")
        triangles = median({asset.id: asset.triangles for asset in Catalog.load(prepared).assets})
        core_ms = 1000 * times[name] * len(allotted_cores())
        row = f"| {name} | {triangles:,.0f} | {core_ms:.1f} | {times[name] / times['light']:.1f} |"
        if truth:
            psnrs, ious = object_psnrs(images, truth, truth), mask_ious(images, truth)
            row += f" {median(psnrs):.1f}, {min(psnrs.values()):.1f} | {median(ious):.3f}, {min(ious.values()):.3f} |"
        print(row if truth else f"{row} | |")


if __name__ == "__main__":
    cyclopts.run(main)
