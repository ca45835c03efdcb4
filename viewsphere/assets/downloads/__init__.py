"""Downloading Objaverse and ShapeNet."""
