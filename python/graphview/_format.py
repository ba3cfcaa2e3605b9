"""The dump format's records, and their bytes."""

from __future__ import annotations

import json
from typing import Any, Dict

Record = Dict[str, Any]

VERSION = 1


def known(**fields: Any) -> Record:
    """A record without its unknown fields, in the order given."""
    return {key: value for key, value in fields.items() if value is not None}


def fragment(**fields: Any) -> Record:
    return {"graphview": VERSION, **fields}


def encode(record: Record) -> bytes:
    """One line of JSON. A lone surrogate, which strict readers refuse, becomes `?`."""
    text = json.dumps(record, ensure_ascii=False, separators=(",", ":"), check_circular=False)
    return text.encode("utf-8", "replace") + b"\n"
