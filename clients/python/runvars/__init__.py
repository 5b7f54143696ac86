"""The client of runvars, a sidecar that gives workflow workers per-execution variables.

Start with `Client`, or `AsyncClient` under asyncio.
"""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from runvars._public import *  # noqa: F403
else:
    # gRPC is loaded on first use, so that `runvars.v1` and the pytest plugin cost their importers nothing more.

    def __getattr__(name):
        # `from runvars import errors` asks here before it looks for a submodule.
        if name[0].isupper() or name in ("__all__", "__version__"):
            public = importlib.import_module("runvars._public")
            if hasattr(public, name):
                return globals().setdefault(name, getattr(public, name))
        raise AttributeError(f"module 'runvars' has no attribute {name!r}")

    def __dir__():
        return sorted({*globals(), *__getattr__("__all__")})
