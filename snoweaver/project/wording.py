"""Matches names as people type them, and words the phrases that many messages share."""

from collections.abc import Iterable
from difflib import get_close_matches

_LISTED = 12


def describe(value: object) -> str:
    """A value in a few words, safe to print."""
    if isinstance(value, dict):
        return "a mapping"
    if isinstance(value, list):
        return "a list"
    if value is None:
        return "empty"
    text = str(value)
    return repr(text if len(text) <= 60 else f"{text[:57]}...")


def listing(names: Iterable[str], last: str = "and") -> str:
    shown = list(names)
    if len(shown) > _LISTED:
        shown[_LISTED:] = [f"{len(shown) - _LISTED} more"]
    return f"{', '.join(shown[:-1])} {last} {shown[-1]}" if len(shown) > 1 else "".join(shown)


def find_name(name: str, known: Iterable[str]) -> str | None:
    """The known name that differs from `name` in letter case at most."""
    return next((each for each in known if each.lower() == name.lower()), None)


def closest(name: object, known: Iterable[str]) -> str | None:
    by_lower = {candidate.lower(): candidate for candidate in known}
    close = get_close_matches(str(name).lower()[:100], by_lower, n=1, cutoff=0.66)
    return by_lower[close[0]] if close else None


def suggest(name: object, known: Iterable[str], otherwise: str = "") -> str:
    """A "did you mean" for the closest known name, or `otherwise` if none is close."""
    meant = closest(name, known)
    return f"Did you mean `{meant}`?" if meant else otherwise


def choose_from(value: object, choices: Iterable[str]) -> str:
    choices = list(choices)
    return suggest(value, choices, f"Use {listing(choices, 'or')}.")


def is_template(text: str) -> bool:
    return "{{" in text or "{%" in text
