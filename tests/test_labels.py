"""The stored labels are checked against the pictures, with none of the product's own geometry."""

import json

import cv2
import numpy as np
import pytest
import trimesh
from helpers import WHITE, arrow, box, decoded, look, members, painted, prepared_mesh, save, where, write
from PIL import Image
from scipy.spatial.transform import Rotation

import viewsphere as vs


@pytest.fixture(scope="module")
def arrow_assets(tmp_path_factory):
    folder = tmp_path_factory.mktemp("arrow")
    save(folder / "in/thing/arrow.glb", arrow())
    (asset,) = vs.prepare(folder / "in", folder / "assets").assets
    return folder / "assets", asset


def source_triangles():
    """The arrow as the conventions place it: glTF's axes turned to +Z up, centred, with radius 0.4."""
    corners = np.concatenate([part.triangles for part in arrow()]) @ np.array([[1, 0, 0], [0, 0, 1], [0, -1, 0]])
    corners -= (corners.min(axis=(0, 1)) + corners.max(axis=(0, 1))) / 2
    return corners * 0.4 / np.linalg.norm(corners, axis=2).max()


def project(points, labels):
    pose = np.array(labels["world_to_camera"])
    seen = (points @ pose[:3, :3].T + pose[:3, 3]) @ np.array(labels["K"]).T
    return seen[..., :2] / seen[..., 2:]


def silhouette(labels, size):
    fine = np.zeros((8 * size, 8 * size), np.uint8)
    for triangle in project(source_triangles(), labels):
        cv2.fillConvexPoly(fine, np.rint((8 * triangle - 0.5) * 16).astype(np.int32), 255, shift=4)
    return cv2.resize(fine, (size, size), interpolation=cv2.INTER_AREA)


@pytest.mark.parametrize("views", ["full", "polar=0", "polar=180"])
def test_stored_matrices_project_the_mesh_onto_the_mask(arrow_assets, tmp_path, views, engine):
    options = {"tilt": (-180, 180), "distance": (0.8, 1.5), "size": 96, "per_scene": 2, "engine": engine}
    data = vs.render_dataset(arrow_assets[0], tmp_path, vs.RenderSettings(views=views, **options))
    for sample in range(len(data)):
        labels, mask = data.labels(sample), data.mask(sample)
        expected = silhouette(labels, 96)
        for one, other in ((expected >= 128, mask >= 128), (mask >= 128, expected >= 128)):
            assert not (one & (cv2.dilate(other.astype(np.uint8), None) == 0)).any()
        centres = [np.array([m["m10"], m["m01"]]) / m["m00"] for m in map(cv2.moments, (expected, mask))]
        assert np.abs(centres[0] - centres[1]).max() < 0.25
        ys, xs = np.nonzero(mask >= 128)
        assert labels["bbox"] == [xs.min(), ys.min(), xs.max() + 1, ys.max() + 1]


def test_the_front_points_left_at_azimuth_90(arrow_assets, tmp_path, engine):
    ((image, _, labels),) = look(
        arrow_assets[0], tmp_path, "azimuth=90,polar=90", backgrounds="none", engine=engine
    ).values()
    assert labels["azimuth"] == 90
    assert where(image, 0)[0] < 24  # The nose.
    assert where(image, 1)[1] < 30  # The mast.
    assert 28 < where(image, 2)[0] < 44  # The left arm, which faces the camera.


@pytest.mark.parametrize("views", ["full", "polar=0:1", "polar=180"])
def test_stored_angles_rebuild_the_pose_with_no_stray_roll(tiny, views):
    data = tiny(views=views, tilt=(-30, 30), per_scene=1)
    for labels in map(data.labels, range(len(data))):
        angles = [labels["tilt"], -labels["polar"], -labels["azimuth"]]
        nominal = np.diag([1, -1, -1]) @ Rotation.from_euler("ZXZ", angles, degrees=True).as_matrix()
        pose = np.array(labels["world_to_camera"])
        extra = Rotation.from_matrix(pose[:3, :3] @ nominal.T).as_rotvec(degrees=True)
        assert abs(extra[2]) < 1e-5
        assert np.linalg.norm(extra) <= np.degrees(np.arcsin(0.1)) + 1e-5
        assert np.linalg.inv(pose)[:3, 3] == pytest.approx(-labels["distance"] * nominal[2], abs=1e-6)


def test_the_prepared_file_keeps_the_conventions(arrow_assets):
    assert prepared_mesh(*arrow_assets).bounds == pytest.approx(
        np.array([source_triangles().min(axis=(0, 1)), source_triangles().max(axis=(0, 1))]), abs=5e-4
    )


def test_depth_and_normals_agree_with_the_camera(tmp_path, engine):
    save(tmp_path / "in/ball/ball.glb", [painted(trimesh.creation.icosphere(4), WHITE)])
    vs.prepare(tmp_path / "in", tmp_path / "assets")
    settings = vs.RenderSettings(views="full", size=64, per_scene=1, passes="depth,normals", engine=engine)
    data = vs.render_dataset(tmp_path / "assets", tmp_path / "data", settings)
    stored = members(data.folder)
    for key in map(data.key, range(len(data))):
        labels, mask = json.loads(stored[f"{key}.json"]), decoded(stored[f"{key}.mask.png"])
        depth = decoded(stored[f"{key}.depth.png"]) * labels["depth_unit"]
        assert ((depth > 0) == (mask >= 128)).all()
        ys, xs = np.nonzero(cv2.erode(mask, None) == 255)
        points = np.c_[xs + 0.5, ys + 0.5, np.ones(len(xs))] @ np.linalg.inv(labels["K"]).T * depth[ys, xs, None]
        outward = points - np.array(labels["world_to_camera"])[:3, 3]
        assert np.abs(np.linalg.norm(outward, axis=1) - 0.4).max() < 0.006
        normals = decoded(stored[f"{key}.normals.png"])[ys, xs] / 127.5 - 1
        assert (normals * outward / 0.4).sum(axis=1).min() > 0.98


def test_light_and_background_turn_together_by_scene_yaw(tmp_path, engine):
    """The panorama is red around +X, green around +Y and dark elsewhere."""
    around = 180 - (np.arange(256) + 0.5) * 360 / 256
    sky = np.full((128, 256, 3), 0.02, np.float32)
    sky[32:96, np.abs(around) < 40, 2], sky[32:96, np.abs(around - 90) < 40, 1] = 1, 1
    (tmp_path / "scenes").mkdir()
    cv2.imwrite(str(tmp_path / "scenes/sky.hdr"), sky)
    save(tmp_path / "in/ball/ball.glb", [painted(trimesh.creation.icosphere(3), WHITE)])
    vs.prepare(tmp_path / "in", tmp_path / "assets")
    options = {"size": 48, "per_scene": 48, "aim": 0, "scenes": str(tmp_path / "scenes"), "engine": engine}
    data = vs.render_dataset(tmp_path / "assets", tmp_path / "data", vs.RenderSettings(views="polar=90", **options))
    checked = set()
    for sample in range(len(data)):
        labels, image = data.labels(sample), data.image(sample).astype(int)
        towards_camera = labels["azimuth"] - 90 - labels["scene_yaw"]
        for place, pixel, direction in (
            ("light", image[24, 24], towards_camera),
            ("behind", image[1, 24], towards_camera + 180),
        ):
            for channel, centre in ((0, 0), (1, 90)):
                if abs((direction - centre + 180) % 360 - 180) < 25:
                    assert pixel.argmax() == channel and pixel[channel] > 120
                    checked.add((place, channel))
    assert len(checked) == 4


def test_a_white_cube_is_neither_cut_nor_burnt_out(tmp_path, engine):
    save(tmp_path / "in/cube/cube.glb", [box(colour=WHITE)])
    write(tmp_path / "in/manifest.csv", "file,front\ncube/cube.glb,+Z\n")
    vs.prepare(tmp_path / "in", tmp_path / "assets")
    settings = vs.RenderSettings(views="azimuth=45,polar=54.7", size=64, per_scene=3, engine=engine)
    data = vs.render_dataset(tmp_path / "assets", tmp_path / "data", settings)
    for sample in range(len(data)):
        image, mask = data.image(sample), data.mask(sample)
        assert max(mask[0].max(), mask[-1].max(), mask[:, 0].max(), mask[:, -1].max()) < 128
        assert np.mean(image[mask == 255].min(axis=1) >= 254) < 0.01
        assert image[mask == 255].mean() > 110


def test_no_light_or_texture_carries_over_from_the_sample_before(tmp_path, engine):
    """One worker draws boxes of three textures under three coloured skies, in turn."""
    (tmp_path / "scenes").mkdir()
    for channel, tint in enumerate(np.eye(3)):
        cv2.imwrite(str(tmp_path / f"scenes/{channel}.hdr"), np.full((32, 64, 3), 0.3 + tint[::-1], np.float32))
    for number in range(6):
        grey = Image.new("RGB", (4, 4), (200, 200, 200) if number % 2 else (50, 50, 50))
        mesh = box((1, 1, 1 + number / 10), colour=WHITE, baseColorTexture=grey)
        mesh.visual.uv = np.full((8, 2), 0.5)
        save(tmp_path / f"in/{'light' if number % 2 else 'dark'}/{number}.glb", [mesh])
    vs.prepare(tmp_path / "in", tmp_path / "assets")
    settings = vs.RenderSettings(views="fixed", size=32, per_scene=2, scenes=str(tmp_path / "scenes"), engine=engine)
    data = vs.render_dataset(tmp_path / "assets", tmp_path / "data", settings, workers=1)
    for sample in range(len(data)):
        labels, colour = data.labels(sample), data.image(sample)[data.mask(sample) == 255].mean(axis=0)
        assert f"{colour.argmax()}.hdr" == labels["scene"]
        assert (colour.max() > 150) == (labels["category"] == "light")
