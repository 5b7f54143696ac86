"""Templates, Jinja expressions and jq programs, and their confinement.

`Evaluator` is the door. `inputs` has what goes in, and `child` is the code of the processes that do the risky work.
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
