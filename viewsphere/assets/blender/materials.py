"""Mending the material faults that render as purple, black or nothing at all."""

import hashlib
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import bpy
import numpy as np

from viewsphere.assets.companions import Companions
from viewsphere.assets.surface import COLOUR, Surface, coarsely
from viewsphere.assets.textures import Texture, tidy_texture

_GREY = (0.5, 0.5, 0.5, 1.0)
_FINISH = ("Metallic", "Roughness", "Alpha", "Transmission Weight", "Emission Strength")
_INVISIBLE = 0.02
_FAINT = 0.5  # An object below this all over would have no pixel in its mask.


def plain_material(colour: tuple[float, ...] = _GREY, image: Path | None = None) -> Any:
    material = bpy.data.materials.new("plain")
    if not material.node_tree:
        material.use_nodes = True
    base = _principled(material).inputs["Base Color"]
    base.default_value = colour
    if image:
        node = material.node_tree.nodes.new("ShaderNodeTexImage")
        node.image = bpy.data.images.load(str(image))
        material.node_tree.links.new(node.outputs["Color"], base)
    return material


def _nodes(material: Any, *kinds: str) -> list[Any]:
    return [node for node in material.node_tree.nodes if node.type in kinds] if material and material.node_tree else []


def _principled(material: Any) -> Any:
    return next(iter(_nodes(material, "BSDF_PRINCIPLED")), None)


def _shaders_within(tree: Any) -> Iterator[Any]:
    """Those whose first input is a colour, in node groups too."""
    for node in tree.nodes if tree else ():
        if node.type == "GROUP":
            yield from _shaders_within(node.node_tree)
        elif node.type.startswith("BSDF") and node.type != "BSDF_TRANSPARENT" and node.inputs[0].type == "RGBA":
            yield node


def _feeding(socket: Any) -> Iterator[Any]:
    """Every node upstream of an input."""
    for link in socket.links:
        yield link.from_node
        for earlier in link.from_node.inputs:
            yield from _feeding(earlier)


def _cut(material: Any, socket: Any) -> None:
    for link in socket.links:
        material.node_tree.links.remove(link)


class MaterialMender:
    def __init__(self, companions: Companions, scratch: Path, most_side: int | None, repairs: set[str]) -> None:
        self._companions, self._scratch, self._most_side, self._repairs = companions, scratch, most_side, repairs
        self._textures: dict[Any, Texture | None] = {}

    def mend(self, surface: Surface, materials: list[Any]) -> tuple[Surface, list[Any]]:
        """The visible faces, and the materials that they use."""
        used, positions = np.unique(surface.materials, return_inverse=True)
        surface = replace(surface, materials=positions)
        materials = [self._exportable(materials[index]) for index in used]
        for position, material in enumerate(materials):
            self._mend_textures(material)
            for node in _nodes(material, "UVMAP", "NORMAL_MAP"):
                node.uv_map = node.uv_map if node.uv_map in surface.layers else ""
            if COLOUR in surface.layers:
                self._use_vertex_colours(material, surface.layers[COLOUR], positions == position)
            material.use_backface_culling = False  # Both engines show both sides, so viewers should too.

        opacity = np.array([self._opacity(material) for material in materials])
        if opacity.max() < _FAINT:
            self._repairs.add("made it opaque, since it was transparent all over")
            for material in filter(_principled, materials):
                _cut(material, alpha := _principled(material).inputs["Alpha"])
                alpha.default_value = 1
        elif opacity.min() < _INVISIBLE:
            self._repairs.add("removed invisible faces")
            surface = surface[opacity[positions] >= _INVISIBLE]
        return surface, materials

    def look(self, surface: Surface, materials: list[Any]) -> list[Any]:
        """What tells two colourings of one shape apart: where each material lies, and what it is."""
        looks = []
        for number in np.unique(surface.materials):
            own, material = surface[surface.materials == number], materials[number]
            nodes = _nodes(material, "BSDF_PRINCIPLED", "EMISSION", "BACKGROUND", "MIX")
            sockets = [s for node in nodes for s in node.inputs if s.type == "RGBA" or s.name in _FINISH]
            values = [coarsely(socket.default_value) for socket in sockets if not socket.is_linked]
            textures = (self._textures[node.image] for node in _nodes(material, "TEX_IMAGE"))
            images = sorted(hashlib.sha256(texture.data).hexdigest() for texture in textures if texture)
            layers = [layer for name, layer in own.layers.items() if images or name == COLOUR]
            means = [own.areas @ layer.mean(axis=1) / surface.areas.sum() for layer in (own.corners, *layers)]
            looks.append([coarsely(own.areas.sum()), list(map(coarsely, means)), values, images])
        return sorted(looks)

    def _exportable(self, material: Any) -> Any:
        """glTF holds only the Principled shader and unlit colour, fed by images."""
        if not material:
            return plain_material()
        if _nodes(material, "TEX_NOISE", "TEX_VORONOI", "TEX_WAVE", "TEX_CHECKER", "TEX_BRICK", "TEX_GRADIENT"):
            self._repairs.add("procedural textures became plain colour")
        if _nodes(material, "BSDF_PRINCIPLED", "EMISSION", "BACKGROUND"):
            return material
        shaders = list(_shaders_within(material.node_tree))
        if material.node_tree:
            self._repairs.add("simplified a shader that glTF cannot hold")
        plain = plain_material(tuple(shaders[0].inputs[0].default_value if shaders else material.diffuse_color))
        for source in [n for shader in shaders for n in _feeding(shader.inputs[0]) if n.type == "TEX_IMAGE"][:1]:
            node = plain.node_tree.nodes.new("ShaderNodeTexImage")
            node.image = source.image
            plain.node_tree.links.new(node.outputs["Color"], _principled(plain).inputs["Base Color"])
        return plain

    def _mend_textures(self, material: Any) -> None:
        broken = {node for node in _nodes(material, "TEX_IMAGE") if not (node.image and self._texture(node.image))}
        for shader in _nodes(material, "BSDF_PRINCIPLED", "EMISSION", "BACKGROUND"):
            for socket in (socket for socket in shader.inputs if socket.is_linked):
                images = {node for node in _feeding(socket) if node.type == "TEX_IMAGE"}
                if images & broken:
                    _cut(material, socket)
                    if socket == shader.inputs[0] and max(socket.default_value[:3]) < 0.02:
                        socket.default_value = _GREY
                    elif socket.name in ("Emission Color", "Metallic"):
                        socket.default_value = (0, 0, 0, 1) if socket.type == "RGBA" else 0
                elif socket.name == "Normal" and not all(
                    t.is_normal_map for n in images if (t := self._textures[n.image])
                ):
                    self._repairs.add("ignored a bump map that is not a normal map")
                    _cut(material, socket)
        for node in broken:
            material.node_tree.nodes.remove(node)

    def _texture(self, image: Any) -> Texture | None:
        """Point `image` at a tidy copy of itself, so that Blender never reads the file that the mesh named."""
        if image not in self._textures:
            path = Path(bpy.path.abspath(image.filepath.replace("\\", "/"), library=image.library))
            if image.packed_file:
                data = image.packed_file.data
            else:
                found = path if path.parent.parent == self._scratch else self._companions.find(str(path))
                data = found.read_bytes() if found and found.is_file() else b""
            texture = self._textures[image] = tidy_texture(data, self._most_side)
            if not texture:
                fault = "cannot be read" if data else "is missing"
                self._repairs.add(f"the texture {path.name or image.name} {fault}: plain colour instead")
                return None
            if texture.was_reduced:
                self._repairs.add(f"reduced textures to {self._most_side} px")
            copy = self._scratch / f"texture{len(self._textures)}{texture.suffix}"
            copy.write_bytes(texture.data)
            if image.packed_file:
                image.unpack(method="REMOVE")
            image.source, image.filepath, image.name = "FILE", str(copy), copy.stem
            image.reload()
        return self._textures[image]

    def _use_vertex_colours(self, material: Any, colours: np.ndarray, faces: np.ndarray) -> None:
        readers, shader = _nodes(material, "VERTEX_COLOR"), _principled(material)
        has_own_colour = not shader or shader.inputs[0].is_linked or np.ptp(shader.inputs[0].default_value[:3]) > 0.01
        if colours[faces, :, :3].max() < 0.002:
            self._repairs.add("ignored vertex colours that are all black")
            colours[faces] = 1
        elif not readers and (has_own_colour or colours[faces].min() > 0.99):
            colours[faces] = 1
        elif not readers:
            readers = [material.node_tree.nodes.new("ShaderNodeVertexColor")]
            material.node_tree.links.new(readers[0].outputs["Color"], shader.inputs["Base Color"])
        if colours[faces, :, 3].max() < _INVISIBLE:
            colours[faces, :, 3] = 1
        for node in readers:
            node.layer_name = COLOUR

    def _opacity(self, material: Any) -> float:
        """The greatest alpha that the material reaches."""
        if not (shader := _principled(material)):
            return 1.0
        if not shader.inputs["Alpha"].is_linked:
            return shader.inputs["Alpha"].default_value
        nodes = list(_feeding(shader.inputs["Alpha"]))
        images = [texture.opacity for n in nodes if n.type == "TEX_IMAGE" and (texture := self._textures[n.image])]
        products = [n for n in nodes if n.type == "MATH" and n.operation == "MULTIPLY"]
        return float(np.prod(images + [s.default_value for n in products for s in n.inputs[:2] if not s.is_linked]))
