"""An OpenGL context on exactly the device that was asked for, and the engine's shader programs."""

import ctypes
import os
from functools import cache
from importlib import resources
from typing import Any

import moderngl

from viewsphere.support.errors import UserError

_EGL_EXTENSIONS, _EGL_CUDA_DEVICE_NV = 0x3055, 0x323A
MESA_MEND = """The raster engine needs EGL, and on a CPU also Mesa's software driver.
  Debian, Ubuntu: sudo apt-get install libegl1 libgl1 libgl1-mesa-dri
  Without root: micromamba create -p ~/viewsphere-gl -c conda-forge mesalib libegl libgl
    then: export LD_LIBRARY_PATH=~/viewsphere-gl/lib
          export __EGL_VENDOR_LIBRARY_DIRS=~/viewsphere-gl/share/glvnd/egl_vendor.d"""
_GPU_MEND = (
    "EGL finds no GPU. NVIDIA's driver must include libEGL_nvidia.so.0, which compute-only installations leave out. "
    "In a container, set NVIDIA_DRIVER_CAPABILITIES=compute,graphics,utility. Or use --device cpu."
)


def open_context(gpu: bool, threads: int) -> moderngl.Context:
    # One thread is fastest as the caller's own, which Mesa counts as none.
    os.environ["LP_NUM_THREADS"] = str(threads if threads > 1 else 0)
    index = _find_device(gpu)
    try:
        options: dict[str, Any] = {
            "backend": "egl",
            "device_index": index,
            "libgl": "libGL.so.1",
            "libegl": "libEGL.so.1",
        }
        context = moderngl.create_standalone_context(require=420, **options)
    except Exception as error:  # glcontext raises plain exceptions.
        raise UserError(f"OpenGL 4.2 would not start: {error}\n{_GPU_MEND if gpu else MESA_MEND}") from error
    context.gc_mode = "auto"
    return context


def _find_device(gpu: bool) -> int:
    """EGL numbers devices in its own way, and lists GPUs that CUDA_VISIBLE_DEVICES hides."""
    try:
        egl = ctypes.CDLL("libEGL.so.1")
    except OSError as error:
        raise UserError(f"{error}\n{MESA_MEND}") from error
    egl.eglGetProcAddress.restype = ctypes.c_void_p

    def call(name: str, result: Any, *arguments: Any) -> Any:
        address = egl.eglGetProcAddress(name.encode())
        return ctypes.CFUNCTYPE(result)(address)(*arguments) if address else None

    devices, count = (ctypes.c_void_p * 64)(), ctypes.c_int()
    call("eglQueryDevicesEXT", ctypes.c_uint, len(devices), devices, ctypes.byref(count))
    for index, device in enumerate(map(ctypes.c_void_p, devices[: count.value])):
        extensions = call("eglQueryDeviceStringEXT", ctypes.c_char_p, device, _EGL_EXTENSIONS) or b""
        if b"EGL_MESA_device_software" in extensions:
            suits = not gpu
        elif b"EGL_NV_device_cuda" in extensions:
            # The pool shows each worker one GPU, which CUDA then numbers 0.
            number = ctypes.c_ssize_t(-1)
            call("eglQueryDeviceAttribEXT", ctypes.c_uint, device, _EGL_CUDA_DEVICE_NV, ctypes.byref(number))
            suits = gpu and number.value == 0
        else:
            suits = gpu and "CUDA_VISIBLE_DEVICES" not in os.environ
        if suits:
            return index
    raise UserError(_GPU_MEND if gpu else f"EGL finds no software device.\n{MESA_MEND}")


@cache
def program(context: moderngl.Context, vertex: str, fragment: str, *defines: str) -> moderngl.Program:
    """Built from two files in shaders/. A define is "NAME" or "NAME value"."""
    shaders = resources.files(__package__) / "shaders"
    includes = {name: (shaders / name).read_text() for name in ("common.glsl", "shade.glsl")}
    context.includes.update(includes)
    head = "#version 420\n" + "".join(f"#define {define}\n" for define in defines) + '#include "common.glsl"\n'
    return context.program(*(head + (shaders / name).read_text() for name in (vertex, fragment)))


@cache
def full_screen(context: moderngl.Context, fragment: str, *defines: str) -> moderngl.VertexArray:
    """Its `render()` runs a fragment shader over the viewport."""
    triangle = context.vertex_array(program(context, "screen.vert", fragment, *defines), [])
    triangle.vertices = 3
    return triangle
