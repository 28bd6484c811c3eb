"""Keep secret values out of everything that we print or store."""

import json
import os
from collections.abc import Iterable

SECRET_PREFIX = "DBT_ENV_SECRET_"
_hidden: set[str] = set()


def hide(values: Iterable[str]) -> None:
    """Treat these as secrets from now on."""
    _hidden.update(values)


def environment_secrets() -> list[str]:
    names = [name for name in os.environ if name.startswith(SECRET_PREFIX)]
    return [os.environ[name] for name in names if os.environ[name].strip()]


def scrub(text: str, also: Iterable[str | None] = ()) -> str:
    """Mask `DBT_ENV_SECRET_*` values, hidden ones and `also`, plain or as JSON spells them."""
    for secret in sorted(
        {*environment_secrets(), *_hidden, *filter(None, also)}, key=len, reverse=True
    ):
        for spelling in (secret, json.dumps(secret)[1:-1]):
            text = text.replace(spelling, "*****")
    return text
