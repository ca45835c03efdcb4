"""The raster engine: OpenGL over EGL, on a GPU or on Mesa's CPU driver, with no display and no Blender."""
