"""Time `viewsphere render` at 256 px beside the stock and tuned Cycles recipes and pyrender, and measure quality.

python perf/render_speed.py ASSETS --out SCRATCH

Converged images take most of the time. They are kept in SCRATCH, so a second run is quicker.
"""

import json
from importlib.util import find_spec
from pathlib import Path

import cyclopts
from measures import mask_ious, median, object_psnrs, pick_assets, time_peer, time_render

from viewsphere import Dataset
from viewsphere.support.hardware import allotted_cores


def main(assets: Path, *, out: Path, objects: int = 12, seed: int = 0, plain_blender: bool = False):
    """With --plain-blender, also compare with converged images of a plain Blender script, which doubles the wait."""
    assets, cores = pick_assets(assets, out / "assets", objects, seed), len(allotted_cores())
    if not (kept := out / "reference.json").exists():
        kept.write_text(json.dumps(time_render(assets, out / "reference", 1, "--quality=reference", "--format=png")[0]))
    truth = Dataset(out / "reference")
    if plain_blender and not (out / "converged").exists():
        time_peer("recipes:Recipe", "converged", assets, out / "partial", 1)
        (out / "partial").rename(out / "converged")

    # The tuned recipe gets several views of each scene, so that changing the scene costs it little.
    rows = {
        f"{name} recipe": (time_peer("recipes:Recipe", name, assets, out / name, views), out / name)
        for name, views in (("stock", 1), ("tuned", 3))
    }
    if find_spec("pyrender"):
        rows["pyrender, one shadow"] = (time_peer("pyrender_peer:Pyrender", "", assets, out / "pyrender", 30), None)
    for engine, quality in (
        ("cycles", "draft"),
        ("cycles", "standard"),
        ("raster", "draft"),
        ("raster", "standard"),
        ("raster", "reference"),
    ):
        options = (f"--engine={engine}", f"--quality={quality}", "--device=cpu")
        rows[f"{engine} {quality}"] = time_render(assets, out / f"{engine}-{quality}", 30, *options)
    rows["cycles reference"] = (json.loads(kept.read_text()), truth)

    print(f"{len(truth.objects)} objects, {cores} cores, JPEG. PSNR and IoU are the median (and worst) over objects.")
    print(
        "| | core-ms an image | x stock | x tuned | PSNR | PSNR against plain Blender | mask IoU |\n" + "|---" * 7 + "|"
    )
    for name, (seconds, images) in rows.items():
        cells = [
            f"{1000 * seconds * cores:.1f}",
            *(f"{rows[f'{r} recipe'][0] / seconds:.1f}" for r in ("stock", "tuned")),
        ]
        is_ours = isinstance(images, Dataset) and images is not truth
        cells.append(spread(object_psnrs(images, truth, truth), 1) if images and images is not truth else "")
        cells.append(spread(object_psnrs(images, out / "converged", truth), 1) if images and plain_blender else "")
        cells.append(spread(mask_ious(images, truth), 3) if is_ours else "")
        print(f"| {name} | {' | '.join(cells)} |")


def spread(scores, digits):
    return f"{median(scores):.{digits}f} ({min(scores.values()):.{digits}f})"


if __name__ == "__main__":
    cyclopts.run(main)
