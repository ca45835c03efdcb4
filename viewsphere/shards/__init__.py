"""The data set format, through which rendering and training meet. docs/formats.md describes it."""
