"""Time `viewsphere render` at 256 px beside the stock and tuned Cycles recipes, and measure each one's PSNR.

python perf/cycles_speed.py ASSETS --out SCRATCH
"""

from pathlib import Path

import cyclopts
from measures import median, object_psnrs, pick_assets, time_peer, time_render

from viewsphere.support.hardware import allotted_cores


def main(assets: Path, *, out: Path, objects: int = 12, per_scene: int = 30, seed: int = 0):
    assets = pick_assets(assets, out / "assets", objects, seed)
    cores = len(allotted_cores())
    reference_time, truth = time_render(assets, out / "reference", 1, "--quality", "reference", "--format", "png")
    time_peer("recipes:Recipe", "converged", assets, out / "converged", 1)
    # The tuned recipe gets several views of each scene, so that changing the scene costs it little.
    times = {name: time_peer("recipes:Recipe", name, assets, out / name, n) for name, n in (("stock", 1), ("tuned", 4))}
    rows = [(f"{name} recipe", times[name], None, out / name) for name in times]
    for quality in ("draft", "standard"):
        seconds, dataset = time_render(assets, out / quality, per_scene, "--quality", quality)
        rows.append((quality, seconds, dataset, dataset))
    rows.append(("reference", reference_time, None, truth))

    print(f"{len(truth.objects)} objects, {cores} cores. PSNR is the median over objects.")
    print("| | core-seconds an image | PSNR against reference | against plain Blender | x stock | x tuned |")
    print("|---|---|---|---|---|---|")
    for name, seconds, own, images in rows:
        against_own = f"{median(object_psnrs(own, truth, truth)):.1f}" if own else ""
        against_plain = median(object_psnrs(images, out / "converged", truth))
        ratios = f"{times['stock'] / seconds:.1f} | {times['tuned'] / seconds:.1f}"
        print(f"| {name} | {seconds * cores:.3f} | {against_own} | {against_plain:.1f} | {ratios} |")


if __name__ == "__main__":
    cyclopts.run(main)
