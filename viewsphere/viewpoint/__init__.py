"""Viewpoint estimation: data, networks, losses, training, scoring and prediction."""
