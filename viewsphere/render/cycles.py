"""The Cycles engine. It traces only the object's rectangle, and leaves the background to `backdrops`."""

import math
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import bpy
import cv2
import numpy as np
import OpenEXR
from mathutils import Matrix

from viewsphere.assets.blender import scene as blender
from viewsphere.assets.blender.meshes import read_array
from viewsphere.assets.panoramas import Panorama, resized
from viewsphere.render.engine import Frame
from viewsphere.render.plan import Shot
from viewsphere.render.settings import RenderSettings
from viewsphere.render.silhouette import Silhouette
from viewsphere.support.errors import UserError
from viewsphere.views.camera import FLIP_CAMERA_AXES


@dataclass(frozen=True)
class Level:
    #: Samples a pixel for an object that covers an eighth of the image, and the least and most for any object.
    samples: tuple[int, int, int]
    #: The panorama's width as light. A coarser one is less noisy, and blurs only mirror-like surfaces.
    light_width: int
    bounces: int
    denoiser: str = "FAST"
    prefilter: str = "FAST"

    def samples_for(self, covered_share: float) -> int:
        """Each image gets about the same work. Small and thin objects are mostly edges, and need more a pixel."""
        usual, least, most = self.samples
        return min(max(round(usual / 8 / max(covered_share, 1e-6)), least), most)


LEVELS = {
    "draft": Level((3, 2, 8), 128, 2),
    "standard": Level((7, 4, 24), 256, 3, "BALANCED"),
    "reference": Level((384, 384, 384), 1024, 8, "HIGH", "ACCURATE"),
}


class Cycles:
    def __init__(self, settings: RenderSettings, gpu: bool, threads: int) -> None:
        blender.start_blender()
        self._settings, self._level = settings, LEVELS[settings.quality]
        self._scene = scene = bpy.context.scene
        self._output = Path(tempfile.mkdtemp(), "frame.exr")
        self._set_up_tracing(threads)
        self._set_up_output()
        self.made_with = {"device": _use_gpu(scene) if gpu else "CPU", "blender": bpy.app.version_string}

        scene.camera = bpy.data.objects.new("camera", bpy.data.cameras.new("camera"))
        scene.collection.objects.link(scene.camera)
        scene.camera.data.angle, scene.camera.data.clip_start = math.radians(settings.fov), 0.01
        scene.world = bpy.data.worlds.new("world")
        if not scene.world.node_tree:
            scene.world.use_nodes = True
        tree = scene.world.node_tree
        self._sky = tree.nodes.new("ShaderNodeTexEnvironment")
        tree.links.new(self._sky.outputs["Color"], tree.nodes["Background"].inputs["Color"])
        scene.world.cycles.sampling_method = "MANUAL"
        self._skies: dict[str, Any] = {}
        if gpu:
            bpy.ops.render.render()  # Compiles the kernels now, while no time limit runs.

    def _set_up_tracing(self, threads: int) -> None:
        render, cycles, level = self._scene.render, self._scene.cycles, self._level
        render.engine = "CYCLES"
        render.threads_mode, render.threads = "FIXED", threads
        render.resolution_x = render.resolution_y = self._settings.size
        render.film_transparent = render.use_persistent_data = render.use_border = render.use_crop_to_border = True
        cycles.samples, cycles.use_adaptive_sampling, cycles.use_light_tree = 1, False, False
        # The default blue noise depends on the sample count of the frame before, and so on the order of work.
        cycles.sampling_pattern = "TABULATED_SOBOL"
        cycles.diffuse_bounces = cycles.glossy_bounces = level.bounces
        cycles.transparent_max_bounces = 32  # Layers of cut-out leaves turn black when this runs out.
        cycles.denoising_quality, cycles.denoising_prefilter = level.denoiser, level.prefilter

    def _set_up_output(self) -> None:
        render, layer = self._scene.render, self._scene.view_layers[0]
        layer.use_pass_z, layer.use_pass_normal = "depth" in self._settings.passes, "normals" in self._settings.passes
        layer.pass_alpha_threshold = 0  # Otherwise a half-transparent surface has colour but no depth.
        render.use_compositing = render.use_sequencer = False
        if bpy.app.version >= (5, 0):
            render.image_settings.media_type = "MULTI_LAYER_IMAGE"
        render.image_settings.file_format = "OPEN_EXR_MULTILAYER"
        render.image_settings.exr_codec, render.image_settings.color_depth = "NONE", "32"
        render.filepath = str(self._output)

    def load(self, asset: Path) -> None:
        # Cycles knows an image by its address, so a new one in a freed one's place would show the old pixels.
        # Hence its caches are dropped with each object, and panoramas are never freed.
        self._scene.render.use_persistent_data = False
        blender.clear(keep=(self._scene.camera, self._scene.camera.data, *self._skies.values()))
        self._scene.render.use_persistent_data = True
        bpy.ops.import_scene.gltf(filepath=str(asset))
        (mesh,) = bpy.data.meshes
        self._points = read_array(mesh.vertices, "co", 3)
        triangles = read_array(mesh.loop_triangles, "vertices", 3, np.int32)
        opaque = np.array([_is_opaque(material) for material in mesh.materials])
        opaque = opaque[read_array(mesh.loop_triangles, "material_index", 1, np.int32)[:, 0]]
        # Coverage lies between that of the opaque faces and that of all. Mostly those are one and the same.
        self._all_faces = Silhouette(self._points, triangles)
        self._opaque_faces = self._all_faces if opaque.all() else Silhouette(self._points, triangles[opaque])

    def draw(self, panorama: Panorama, shots: Sequence[Shot]) -> Iterator[Frame]:
        self._light_with(panorama)
        render, size = self._scene.render, self._settings.size
        for shot in shots:
            # Cycles analyses a coarse panorama again in less time than it takes to index a turned mesh again.
            self._sky.texture_mapping.rotation[2] = math.radians(-shot.yaw)
            pose = np.linalg.inv(FLIP_CAMERA_AXES @ shot.camera.world_to_camera)
            self._scene.camera.matrix_world = Matrix(pose.tolist())
            x0, y0, x1, y1 = window = shot.camera.window(shot.camera.project(self._points))
            most = self._all_faces.coverage(shot.camera, window)
            least = most if self._opaque_faces is self._all_faces else self._opaque_faces.coverage(shot.camera, window)
            # Blender rounds the border down to whole pixels, and counts rows from the bottom.
            render.border_min_x, render.border_max_x = (x0 + 0.25) / size, (x1 + 0.25) / size
            render.border_min_y, render.border_max_y = (size - y1 + 0.25) / size, (size - y0 + 0.25) / size
            self._scene.cycles.samples = self._level.samples_for(float(most.sum()) / size**2)
            self._scene.cycles.seed = shot.noise_seed
            bpy.ops.render.render(write_still=True)
            frame = self._read_frame(x0, y0)
            yield replace(frame, coverage=frame.coverage.clip(least, most))

    def _light_with(self, panorama: Panorama) -> None:
        if panorama.name not in self._skies:
            light = resized(panorama.light, min(self._level.light_width, panorama.light.shape[1]))
            sky = self._skies[panorama.name] = bpy.data.images.new("sky", *light.shape[1::-1], float_buffer=True)
            sky.pixels.foreach_set(cv2.cvtColor(light[::-1], cv2.COLOR_RGB2RGBA).ravel())
        if self._sky.image != (sky := self._skies[panorama.name]):
            self._sky.image, self._scene.world.cycles.sample_map_resolution = sky, sky.size[0]

    def _read_frame(self, left: int, top: int) -> Frame:
        parts = OpenEXR.File(str(self._output), separate_channels=True).parts
        channels = {name.split(".", 1)[1]: channel.pixels for part in parts for name, channel in part.channels.items()}
        traced = cv2.merge([channels[f"Combined.{channel}"] for channel in "RGBA"])
        # The denoiser smooths colour but not coverage, so at an edge their ratio leans on the neighbours.
        steadied = cv2.addWeighted(
            traced, 1, cv2.GaussianBlur(traced, (5, 5), 0.8), 1.5 / self._scene.cycles.samples, 0
        )
        depth = normals = None
        if "Depth.Z" in channels:
            depth = np.where(channels["Depth.Z"] < 100, channels["Depth.Z"], 0)
        if "Normal.X" in channels:
            normals = cv2.merge([channels[f"Normal.{axis}"] for axis in "XYZ"])
        colour = steadied[..., :3] / np.maximum(steadied[..., 3:], 1e-4)
        return Frame(left, top, colour, traced[..., 3].clip(0, 1), depth, normals)


def _is_opaque(material: Any) -> bool:
    nodes = material.node_tree.nodes
    alphas = [node.inputs["Alpha"] for node in nodes if node.type == "BSDF_PRINCIPLED"]
    # An unlit material always has a transparent shader, with which it hides from all rays but the camera's.
    mixes = [node.inputs[0] for node in nodes if node.type == "MIX_SHADER"]
    mixes = [mix for mix in mixes if not (mix.is_linked and mix.links[0].from_node.type == "LIGHT_PATH")]
    return not any(socket.is_linked or socket.default_value < 1 for socket in alphas + mixes)


def _use_gpu(scene: Any) -> str:
    preferences = bpy.context.preferences.addons["cycles"].preferences
    for kind in ("OPTIX", "CUDA", "HIP", "METAL", "ONEAPI"):
        try:
            preferences.compute_device_type = kind
        except TypeError:  # This build has no such back end.
            continue
        devices = preferences.get_devices_for_type(kind)
        for device in devices:
            device.use = device.type == kind
        if names := [device.name for device in devices if device.use]:
            scene.cycles.device, scene.cycles.denoising_use_gpu = "GPU", True
            return f"{names[0]} ({kind})"
    raise UserError("Cycles finds no GPU that it can use. Check the driver with nvidia-smi, or use --device cpu.")
