"""Execution ids and idempotency keys for Temporal activities. It needs the `temporalio` package.

Call runvars from activities and never from workflow code, which Temporal replays.
"""

from typing import Protocol, Self, TypeVar

from temporalio import activity

_WORKFLOW_ID_CHARACTERS = 100  # Temporal allows longer ids than runvars does, and the run id alone is unique.


class _Handle(Protocol):
    def node(self, name: str) -> Self: ...


_Execution_co = TypeVar("_Execution_co", bound=_Handle, covariant=True)


class _Client(Protocol[_Execution_co]):
    def execution(self, id: str, state_token: str = "") -> _Execution_co: ...


def execution_id() -> str:
    """`WORKFLOW_ID/RUN_ID` of the workflow run that the current activity belongs to.

    Continue-As-New, a workflow retry and a reset each make a new run, and so a new execution.
    """
    info = activity.info()
    if not (info.workflow_id and info.workflow_run_id):
        raise RuntimeError("this activity belongs to no workflow, so choose its execution id and keys yourself")
    return f"{info.workflow_id[:_WORKFLOW_ID_CHARACTERS]}/{info.workflow_run_id}"


def current_execution(client: _Client[_Execution_co], id: str | None = None, state_token: str = "") -> _Execution_co:
    """A Client's or AsyncClient's handle on this workflow run's execution, with the activity's type as its node.

    To share variables with a parent workflow, or across Continue-As-New, pass along the first run's `id`.
    """
    return client.execution(execution_id() if id is None else id, state_token).node(activity.info().activity_type)


def idempotency_key(label: str) -> str:
    """A key that is the same in every attempt of the current activity, and in no other activity of any run.

    Give each of the activity's writes a label of its own.
    """
    info = activity.info()
    # The length keeps the activity "a/b" with the label "c" apart from "a" with "b/c".
    return f"{info.workflow_run_id}/{len(info.activity_id)}:{info.activity_id}/{label}"
