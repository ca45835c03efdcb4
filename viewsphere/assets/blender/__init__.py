"""The steps of `prepare` that drive Blender. They are imported in worker processes only."""
