"""How the spans of one call are numbered, so that history need store only the first id."""


def nth_span_id(span_id: str, step: int) -> bytes:
    """The span id of a call's step, given the call's own in hexadecimal. Step 0 has that one."""
    return ((int(span_id, 16) + step) % 2**64).to_bytes(8)
