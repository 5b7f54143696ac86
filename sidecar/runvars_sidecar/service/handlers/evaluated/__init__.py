"""The calls that evaluate templates, expressions or jq programs, and CheckGraph, which goes with variable nodes."""

from runvars_sidecar.service.handlers.evaluated.nodes import check_graph, define
from runvars_sidecar.service.handlers.evaluated.operands import mutate
from runvars_sidecar.service.handlers.evaluated.rendering import evaluate
from runvars_sidecar.service.handlers.evaluated.tasks import run_task

__all__ = ["check_graph", "define", "evaluate", "mutate", "run_task"]
