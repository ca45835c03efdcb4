"""Pages of pictures, for checking assets and data sets by eye."""
