"""The 19 corruptions of the `imagecorruptions` package, batched in torch."""
