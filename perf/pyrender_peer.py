"""pyrender with one shadow-casting light, drawing the same shots. It needs `pip install pyrender`.

It is spared the background, the mask, the labels and the shards, and writes one JPEG a shot.
"""

import os

os.environ |= {"PYOPENGL_PLATFORM": "egl", "LP_NUM_THREADS": "0"}

import cv2
import numpy as np
import pyrender
import trimesh

from viewsphere.support.worker import report_steps
from viewsphere.views.camera import FLIP_CAMERA_AXES, Camera

FROM_GLTF = trimesh.transformations.rotation_matrix(np.pi / 2, (1, 0, 0))


def pose(camera):
    return np.linalg.inv(FLIP_CAMERA_AXES @ camera.world_to_camera)


class Pyrender:
    def __init__(self, job, threads):
        _, self.plan, self.out = job
        self.renderer = pyrender.OffscreenRenderer(self.plan.settings.size, self.plan.settings.size)

    def __call__(self, span):
        asset = self.plan.objects[span.object_index]
        scene = pyrender.Scene(ambient_light=(0.3, 0.3, 0.3))
        for mesh in trimesh.load(self.plan.assets / asset.file, process=False).geometry.values():
            scene.add(pyrender.Mesh.from_trimesh(mesh), pose=FROM_GLTF)
        camera = scene.add(pyrender.PerspectiveCamera(np.radians(self.plan.settings.fov), 0.05, 10))
        sun = scene.add(pyrender.DirectionalLight(intensity=3))
        for number in span.numbers:
            shot = self.plan.shot(asset, number)
            scene.set_pose(camera, pose(shot.camera))
            scene.set_pose(sun, pose(Camera(shot.yaw, 40)))
            colour, _ = self.renderer.render(scene, pyrender.RenderFlags.SHADOWS_DIRECTIONAL)
            cv2.imwrite(str(self.out / f"{shot.key}.jpg"), colour[..., ::-1])
            report_steps(1)
