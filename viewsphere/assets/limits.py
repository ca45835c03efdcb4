"""Sizes past which a mesh is skipped. Each is above what Objaverse holds."""

MOST_BYTES = 2 * 2**30
MOST_TRIANGLES = 30_000_000
MOST_TEXTURE_PIXELS = 16384**2


class Unusable(Exception):
    """The true reason why a mesh is skipped."""


def check_bytes(size: int) -> None:
    if size > MOST_BYTES:
        raise Unusable(f"it takes {size / 2**30:.1f} GiB, and the limit is {MOST_BYTES // 2**30} GiB")


def check_triangles(count: int) -> None:
    if count > MOST_TRIANGLES:
        raise Unusable(f"it has at least {count:,} triangles, and the limit is {MOST_TRIANGLES:,}")
