"""Templates, Jinja expressions and jq programs, and their confinement.

`Evaluator` is the door, and `inputs` and `jobs` have what goes in. Work that `meter` shows to be little is done at
once. The rest goes to the confined processes of `pool`, whose own code is in `child`.
"""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from runvars_sidecar.expressions.evaluator import Evaluator

__all__ = ["Evaluator"]


def __getattr__(name: str) -> object:
    # Child processes import this package too, and asyncio would double their start-up time.
    if name not in __all__:
        raise AttributeError(name)
    from runvars_sidecar.expressions.evaluator import Evaluator

    return Evaluator
