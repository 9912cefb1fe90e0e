"""Small inputs on which common tools go wrong, with exact answers."""

import json
from functools import cache
from importlib.resources import files
from typing import Any


@cache
def hard_cases() -> dict[str, dict[str, Any]]:
    text = files(__package__).joinpath("hard.json").read_text(encoding="utf-8")
    return {case["name"]: case for case in json.loads(text)}
