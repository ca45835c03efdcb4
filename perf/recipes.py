"""Plain Blender scripts that people render with today, drawing the same shots as viewsphere."""

import math
from pathlib import Path

import bpy
import cv2
import numpy as np
from mathutils import Matrix

from viewsphere.assets.blender import scene as blender
from viewsphere.assets.blender.meshes import read_array
from viewsphere.render.backdrops import panorama_of
from viewsphere.support.worker import report_steps
from viewsphere.views.camera import FLIP_CAMERA_AXES, turn_z

RECIPES = {
    # Objaverse-XL's and Zero123's settings.
    "stock": {"samples": 128, "diffuse_bounces": 1, "glossy_bounces": 1, "transmission_bounces": 3},
    "tuned": {"samples": 8},
    # What the other two converge to. It is not timed, so it may trace only the object's rectangle.
    "converged": {"samples": 384, "use_adaptive_sampling": False},
}


class Recipe:
    """A worker, so that each recipe gets the same pinned, long-lived processes as viewsphere does."""

    def __init__(self, job, threads):
        self.name, self.plan, self.out = job
        blender.start_blender()
        scene = self.scene = bpy.context.scene
        scene.render.engine = "CYCLES"
        scene.render.threads_mode, scene.render.threads = "FIXED", threads
        scene.render.resolution_x = scene.render.resolution_y = self.plan.settings.size
        scene.render.dither_intensity = 0
        scene.view_settings.view_transform = "Khronos PBR Neutral"
        for name, value in RECIPES[self.name].items():
            setattr(scene.cycles, name, value)
        scene.camera = bpy.data.objects.new("camera", bpy.data.cameras.new("camera"))
        scene.collection.objects.link(scene.camera)
        scene.camera.data.angle = math.radians(self.plan.settings.fov)
        scene.world = bpy.data.worlds.new("world")
        scene.world.use_nodes = True
        tree = scene.world.node_tree
        self.sky = tree.nodes.new("ShaderNodeTexEnvironment")
        tree.links.new(self.sky.outputs["Color"], tree.nodes["Background"].inputs["Color"])
        self.images = {}

    def __call__(self, span):
        scene, asset = self.scene, self.plan.objects[span.object_index]
        scene.render.use_persistent_data = False
        blender.clear(keep=(scene.camera, scene.camera.data, *self.images.values()))
        scene.render.use_persistent_data = self.name != "stock"
        bpy.ops.import_scene.gltf(filepath=str(self.plan.assets / asset.file))
        (item,) = (item for item in scene.objects if item.type == "MESH")
        for number in span.numbers:
            shot = self.plan.shot(asset, number)
            if self.sky.image != (image := self.image(shot)):
                self.sky.image = image
            turn = np.eye(4)
            turn[:3, :3] = turn_z(-shot.yaw)
            item.matrix_world = Matrix(turn.tolist())
            pose = turn @ np.linalg.inv(FLIP_CAMERA_AXES @ shot.camera.world_to_camera)
            scene.camera.matrix_world = Matrix(pose.tolist())
            if self.name == "converged":
                x0, y0, x1, y1 = (
                    np.array(shot.camera.window(shot.camera.project(read_array(item.data.vertices, "co", 3)), 4))
                    / shot.camera.size
                )
                render = scene.render
                render.use_border = True
                render.border_min_x, render.border_max_x, render.border_min_y, render.border_max_y = (
                    x0,
                    x1,
                    1 - y1,
                    1 - y0,
                )
            scene.render.filepath = str(Path(self.out, f"{shot.key}.png"))
            bpy.ops.render.render(write_still=True)
            report_steps(1)

    def image(self, shot):
        if shot.light.name not in self.images:
            light = panorama_of(shot).light
            image = self.images[shot.light.name] = bpy.data.images.new("sky", *light.shape[1::-1], float_buffer=True)
            image.pixels.foreach_set(cv2.cvtColor(light[::-1], cv2.COLOR_RGB2RGBA).ravel())
        return self.images[shot.light.name]
