"""Where meshes and scenes come from, and making them ready to render."""
