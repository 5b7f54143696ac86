"""Patterns for the characters that look like a plain space, or like nothing. They come with pasted text."""

_SPACES = "\xa0\u1680\u180e\u2000-\u200b\u202f\u205f\u2060\u3000\ufeff"

INVISIBLE_SPACE = f"[{_SPACES}]"

INVISIBLE = f"[{_SPACES}\u200c\u200d\x85\u2028\u2029]"
"""Also joiners and unusual line breaks, which have a meaning in YAML but none in JSON or an expression."""
