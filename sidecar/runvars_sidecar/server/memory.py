"""When the sidecar's memory is collected and given back."""

import gc
from time import monotonic

_LARGEST_REUSED_BLOCK = 2 * 2**20
_FULL_COLLECTION_EVERY = 5.0
_REST_PER_PAUSE = 500
"""A full collection stops every call, and takes tens of milliseconds among thousands of watches."""


class Collector:
    """Make it once the sidecar has started, since all that exists by then is never looked at again."""

    def __init__(self) -> None:
        gc.collect()
        gc.freeze()
        gc.set_threshold(20_000, 20, 20)
        self._full_at = monotonic() + _FULL_COLLECTION_EVERY
        # Once glibc has freed a block, it keeps up to twice that size for reuse. Otherwise it would give the buffers
        # of each frame of large replies back to the kernel, and fault them in again for the next.
        bytes(_LARGEST_REUSED_BLOCK)

    def collect(self) -> None:
        """Call it often. Python's thresholds count objects, and a few may hold megabytes, as a failed export's do."""
        if (began := monotonic()) < self._full_at:
            gc.collect(1)
        else:
            gc.collect()
            self._full_at = began + max(_FULL_COLLECTION_EVERY, _REST_PER_PAUSE * (monotonic() - began))
