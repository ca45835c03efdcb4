"""Which objects and scenes a data set shows."""

from dataclasses import replace
from pathlib import Path

from viewsphere.assets.catalog import Asset, Catalog, Scene
from viewsphere.assets.scenes import BUILT_IN, DEFAULT
from viewsphere.assets.source import SPLITS
from viewsphere.render.settings import RenderSettings
from viewsphere.support.errors import UserError, some, unknown
from viewsphere.support.progress import say
from viewsphere.support.seeds import seed_of, uniforms

_MOST_SCENES_FOR_EVERY_OBJECT = 100


def object_splits(assets: list[Asset], holdout: float) -> dict[str, str]:
    """The split of each geometry.

    A shape decides its own split, so recoloured copies stay together, and no seed or added mesh moves it.
    """
    stated: dict[str, str] = {}
    for asset in assets:
        stated[asset.geometry] = max(asset.split, stated.get(asset.geometry, ""), key=SPLITS.index)
    return {
        geometry: split or ("test" if uniforms(1, "holdout", geometry)[0] < holdout else "train")
        for geometry, split in stated.items()
    }


def choose_objects(catalog: Catalog, settings: RenderSettings) -> tuple[list[Asset], bool]:
    """The objects, in an order that mixes the classes, and whether they are held out from training."""
    splits = object_splits(catalog.assets, settings.holdout)
    has_own_objects = settings.split in splits.values() or (settings.split == "test" and settings.holdout > 0)
    wanted = settings.split if has_own_objects and not settings.known_objects else "train"
    chosen = [asset for asset in catalog.assets if splits[asset.geometry] == wanted]
    if settings.known_fronts and (unknown_fronts := sum(not asset.front_known for asset in chosen)):
        if unknown_fronts == len(chosen):
            raise UserError("No object has a known front. State it in the manifest's front column, and prepare again.")
        say(f"left out {unknown_fronts} of {len(chosen)} objects, whose front is not known")
        chosen = [asset for asset in chosen if asset.front_known]
    if not chosen:
        raise UserError(f"No object falls in the {wanted} split. Change --holdout, or the manifest's split column.")
    if absent := sorted({asset.category for asset in catalog.assets} - {asset.category for asset in chosen}):
        say(f"the {wanted} split has no object of: {some(absent, 20)}")
    return sorted(chosen, key=lambda asset: (seed_of(asset.id), asset.id)), wanted != "train"


def choose_scenes(assets: Path, catalog: Catalog, settings: RenderSettings) -> tuple[list[Scene], list[Scene]]:
    """The scenes, and the panoramas that light objects in front of photos."""
    built_in = {scene.name: replace(scene, file=str(assets.absolute() / scene.file)) for scene in catalog.scenes}
    if settings.scenes and Path(settings.scenes).is_dir():
        from viewsphere.assets.backgrounds import find_scenes

        scenes = find_scenes(Path(settings.scenes))
    else:
        usual = BUILT_IN if settings.backgrounds == "category" else DEFAULT
        names = {name.strip() for name in settings.scenes.lower().split(",")} if settings.scenes else set(usual)
        if strange := sorted(names - built_in.keys()):
            raise unknown(
                "folder or built-in scene",
                settings.scenes if len(names) == 1 and settings.scenes else strange[0],
                built_in,
            )
        scenes = [built_in[name] for name in sorted(names)]
    if len(scenes) > _MOST_SCENES_FOR_EVERY_OBJECT and not {"per_object", "per_scene"} & settings.model_fields_set:
        raise UserError(
            f"{len(scenes)} scenes would make {len(scenes) * settings.per_scene:,} images of each object. "
            "Give --per-object N for N images in scenes drawn at random, or --per-scene if you do mean every scene."
        )
    # The studio leaves most of an object black, which no photo would explain.
    lights = [scene for name, scene in built_in.items() if name != "studio"]
    return scenes, [] if all(scene.is_panorama for scene in scenes) else lights
