"""Reading a prepared GLB: one mesh with no transform, as Blender's exporter writes it.

General readers drop the material extensions that the picture depends on, and take longer than the drawing.
"""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from viewsphere.assets.gltf_document import read_document

_TYPES: dict[int, Any] = {5121: np.uint8, 5123: np.uint16, 5125: np.uint32, 5126: np.float32}
_WIDTHS = {"SCALAR": 1, "VEC2": 2, "VEC3": 3, "VEC4": 4}
_TO_WORLD = np.array([[1, 0, 0], [0, 0, 1], [0, -1, 0]], np.float32)
_CLAMP, _MIRROR, _NEAREST = 33071, 33648, 9728


@dataclass(frozen=True)
class Map:
    """One use of a texture."""

    image: int
    #: (V, 2), with the texture's transform applied.
    uv: np.ndarray
    repeats: tuple[bool, bool]
    #: OpenGL can mirror a texture, but moderngl cannot ask it to. Such an axis spans the image and its reflection.
    mirrors: tuple[bool, bool]
    is_blocky: bool


@dataclass(frozen=True)
class Part:
    """The faces of one material."""

    #: (V, 3) in world axes, and (F, 3) of their numbers.
    points: np.ndarray
    normals: np.ndarray
    triangles: np.ndarray
    #: (V, 4) linear, if there are vertex colours.
    colours: np.ndarray | None
    #: By "base", "metal_rough", "normal", "emission" and "specular".
    maps: dict[str, Map]
    base: list[float]
    metallic: float
    roughness: float
    #: What a non-metal reflects head on, in each channel.
    reflectance: list[float]
    emission: list[float]
    normal_scale: float
    transmission: float
    alpha_mode: str
    alpha_cutoff: float
    is_unlit: bool


class Glb:
    def __init__(self, path: Path) -> None:
        with path.open("rb") as file:
            self._document = read_document(file)
            self._binary = memoryview(file.read())[8:]
        (mesh,) = self._document["meshes"]
        self.parts = [self._part(primitive) for primitive in mesh["primitives"]]

    def image(self, number: int) -> np.ndarray:
        """(H, W, 4) uint8 RGBA."""
        stored = np.frombuffer(self._view(self._document["images"][number]["bufferView"]), np.uint8)
        pixels = cv2.imdecode(stored, cv2.IMREAD_UNCHANGED)
        pixels = pixels if pixels.dtype == np.uint8 else (pixels >> 8).astype(np.uint8)
        return cv2.cvtColor(pixels, cv2.COLOR_GRAY2RGBA if pixels.ndim == 2 else cv2.COLOR_BGRA2RGBA)

    def _view(self, number: int) -> memoryview:
        view = self._document["bufferViews"][number]
        return self._binary[view.get("byteOffset", 0) :][: view["byteLength"]]

    def _array(self, number: int) -> np.ndarray:
        accessor = self._document["accessors"][number]
        width, kind = _WIDTHS[accessor["type"]], np.dtype(_TYPES[accessor["componentType"]])
        values = np.frombuffer(
            self._view(accessor["bufferView"]), kind, accessor["count"] * width, accessor.get("byteOffset", 0)
        )
        return (values / np.float32(np.iinfo(kind).max) if accessor.get("normalized") else values).reshape(-1, width)

    def _part(self, primitive: dict[str, Any]) -> Part:
        attributes, material = primitive["attributes"], self._document["materials"][primitive["material"]]
        pbr = material.get("pbrMetallicRoughness", {})
        extensions = {name.removeprefix("KHR_materials_"): e for name, e in material.get("extensions", {}).items()}
        uses = {
            "base": pbr.get("baseColorTexture"),
            "metal_rough": pbr.get("metallicRoughnessTexture"),
            "normal": material.get("normalTexture"),
            "emission": material.get("emissiveTexture"),
            "specular": extensions.get("specular", {}).get("specularColorTexture"),
        }
        colours = self._array(attributes["COLOR_0"]) if "COLOR_0" in attributes else None
        ior, specular = extensions.get("ior", {}).get("ior", 1.5), extensions.get("specular", {})
        strength = specular.get("specularFactor", 1) * ((ior - 1) / (ior + 1)) ** 2
        glow = extensions.get("emissive_strength", {}).get("emissiveStrength", 1)
        return Part(
            points=self._array(attributes["POSITION"]) @ _TO_WORLD,
            normals=self._array(attributes["NORMAL"]) @ _TO_WORLD,
            triangles=self._array(primitive["indices"]).reshape(-1, 3).astype(np.int32),
            colours=None
            if colours is None
            else np.pad(colours, ((0, 0), (0, 4 - colours.shape[1])), constant_values=1),
            maps={name: self._map(use, attributes) for name, use in uses.items() if use},
            base=pbr.get("baseColorFactor", [1, 1, 1, 1]),
            metallic=pbr.get("metallicFactor", 1),
            roughness=pbr.get("roughnessFactor", 1),
            reflectance=[min(strength * tint, 1) for tint in specular.get("specularColorFactor", [1, 1, 1])],
            emission=[glow * value for value in material.get("emissiveFactor", [0, 0, 0])],
            normal_scale=material.get("normalTexture", {}).get("scale", 1),
            transmission=extensions.get("transmission", {}).get("transmissionFactor", 0),
            alpha_mode=material.get("alphaMode", "OPAQUE"),
            alpha_cutoff=material.get("alphaCutoff", 0.5),
            is_unlit="unlit" in extensions,
        )

    def _map(self, use: dict[str, Any], attributes: dict[str, int]) -> Map:
        texture = self._document["textures"][use["index"]]
        sampler = self._document["samplers"][texture["sampler"]] if "sampler" in texture else {}
        transform = use.get("extensions", {}).get("KHR_texture_transform", {})
        layer = attributes.get(f"TEXCOORD_{transform.get('texCoord', use.get('texCoord', 0))}")
        uv = np.tile([0, 1], (len(self._array(attributes["POSITION"])), 1)) if layer is None else self._array(layer)
        cos, sin = math.cos(transform.get("rotation", 0)), math.sin(transform.get("rotation", 0))
        uv = (uv * transform.get("scale", 1)) @ np.array([[cos, -sin], [sin, cos]]) + transform.get("offset", 0)
        repeats = (sampler.get("wrapS") != _CLAMP, sampler.get("wrapT") != _CLAMP)
        mirrors = (sampler.get("wrapS") == _MIRROR, sampler.get("wrapT") == _MIRROR)
        uv = uv / np.where(mirrors, 2, 1)
        return Map(texture["source"], uv.astype(np.float32), repeats, mirrors, sampler.get("magFilter") == _NEAREST)
