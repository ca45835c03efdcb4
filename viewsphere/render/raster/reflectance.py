"""How much light a GGX surface reflects in all, by viewing angle and roughness."""

import numpy as np

SIDE = 16


def reflectance_table() -> np.ndarray:
    """(roughness, cosine, 4) uint8. Red is the total for a perfect mirror, and green the part due to Fresnel's rise."""
    roughness, cosine = (values[..., None] for values in np.mgrid[0 : 1 : SIDE * 1j, 0 : 1 : SIDE * 1j])
    alpha2, cosine = np.maximum(roughness, 0.02) ** 4, np.maximum(cosine, 0.02)
    share = (np.arange(256) + 0.5) / 256
    half_z = np.sqrt((1 - share) / (1 + (alpha2 - 1) * share))
    half_x = np.sqrt(1 - half_z**2) * np.cos(2.399963 * np.arange(256))
    towards = np.maximum(half_x * np.sqrt(1 - cosine**2) + half_z * cosine, 0)
    light = np.maximum(2 * towards * half_z - cosine, 1e-9)
    masking = 2 / sum(np.sqrt(1 + alpha2 * (1 / c**2 - 1)) for c in (cosine, light))
    weight = masking * towards / (half_z * cosine)
    # Blender's Fresnel is that of real glass, which rises sooner than Schlick's formula.
    g = np.sqrt(1.5**2 - 1 + towards**2)
    ratio = (towards * (g + towards) - 1) / (towards * (g - towards) + 1)
    rise = (((g - towards) / (g + towards)) ** 2 * (1 + ratio**2) / 2 - 0.04) / 0.96
    table = np.stack(
        [weight.mean(axis=2), np.sqrt((weight * rise).mean(axis=2).clip(0)), *np.zeros((2, SIDE, SIDE))], axis=2
    )
    return np.rint(255 * table.clip(0, 1)).astype(np.uint8)
