"""Camera geometry and ranges of viewpoints. Angles are in degrees; docs/concepts.md has the conventions."""
