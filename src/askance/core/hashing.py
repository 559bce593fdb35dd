"""Content hashes: the names of images and the keys of the cache."""

import hashlib
import json


def hash_bytes(data: bytes) -> str:
    """Give the SHA-256 of the data, in hexadecimal."""
    return hashlib.sha256(data).hexdigest()


def hash_json(value: object) -> str:
    """Hash a value as JSON. Stored keys depend on this exact encoding."""
    return hash_bytes(json.dumps(value, sort_keys=True, separators=(",", ":")).encode("ascii"))


def seed_from(*what: object) -> int:
    """Derive a seed from JSON values. Pictures are stored under their seeds, so this must never change."""
    return int(hash_json(what)[:7], 16)
