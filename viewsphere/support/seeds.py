"""Randomness that depends on a name alone, and not on order, process or library version."""

import hashlib
import struct


def _stream(identity: tuple[str | int, ...], size: int) -> bytes:
    return hashlib.shake_128("\0".join(map(str, identity)).encode(errors="surrogateescape")).digest(size)


def uniforms(count: int, *identity: str | int) -> list[float]:
    """`count` numbers in [0, 1). Asking for more leaves the first ones as they were."""
    return [(word >> 11) / 2**53 for word in struct.unpack(f"<{count}Q", _stream(identity, 8 * count))]


def seed_of(*identity: str | int) -> int:
    """A 31-bit seed for another library's generator."""
    return int.from_bytes(_stream(identity, 4), "little") >> 1


def name_of(*identity: str | int) -> str:
    """A unique name that is safe in paths and WebDataset keys."""
    return _stream(identity, 12).hex()
