"""Which corruptions there are."""

from viewsphere.support.errors import UserError, unknown

#: Mean corruption error is over these. The other four are for validation.
COMMON = (
    *("gaussian_noise", "shot_noise", "impulse_noise", "defocus_blur", "glass_blur", "motion_blur", "zoom_blur"),
    *("snow", "frost", "fog", "brightness", "contrast", "elastic_transform", "pixelate", "jpeg_compression"),
)
NAMES = (*COMMON, "speckle_noise", "gaussian_blur", "spatter", "saturate")
SEVERITIES = (1, 2, 3, 4, 5)
#: Raised whenever a corruption's result changes, so that stored answers are not reused.
REVISION = 1


def checked_name(name: str) -> str:
    if (spelt := "_".join(str(name).lower().replace("-", " ").split())) not in NAMES:
        raise unknown("corruption", str(name), NAMES)
    return spelt


def check_severity(severity: int) -> None:
    if severity not in SEVERITIES:
        raise UserError(f"Severity runs from 1 to 5, so it cannot be {severity!r}.")
