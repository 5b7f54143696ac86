"""How the spans of one call are numbered, so that history need store only the first id."""


def nth_span_id(span_id: str, step: int) -> str:
    """The span id, in hexadecimal, of a call's step. Step 0 has the call's own."""
    return f"{(int(span_id, 16) + step) % 2**64:016x}"
