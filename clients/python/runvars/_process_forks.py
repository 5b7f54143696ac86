"""Keeps clients working in both the parent and the child when the process forks."""

import os
import weakref
from typing import Protocol

from runvars._connection import Connection
from runvars._gevent import PatchableLock, is_starting_subprocess, keep_descriptors_until_exec


class Survivor(Protocol):
    """What has streams to end before a fork, and must start afresh in the child."""

    connection: Connection

    def begin(self) -> None: ...


_survivors: weakref.WeakSet[Survivor] = weakref.WeakSet()
_registry_lock = PatchableLock()
_suspended: list[Survivor] = []


def keep_across_forks(survivor: Survivor) -> None:
    """Look after it at every fork, for as long as something else refers to it."""
    with _registry_lock.current():
        _survivors.add(survivor)


def _before_fork() -> None:
    if is_starting_subprocess():
        return
    # A child that is forked while a thread waits inside gRPC can crash on its first call, so every
    # stream is ended first. To the parent that is a broken connection, and it resends.
    _registry_lock.current().acquire()
    for survivor in list(_survivors):
        _suspended.append(survivor)
        survivor.connection.suspend()


def _after_fork(*, in_child: bool) -> None:
    global _registry_lock
    if is_starting_subprocess():
        if in_child:
            keep_descriptors_until_exec()
        return
    while _suspended:
        survivor = _suspended.pop()
        survivor.connection.resume(forked=in_child)
        if in_child:
            survivor.begin()
    if in_child:
        _registry_lock = PatchableLock()
    else:
        _registry_lock.current().release()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_before_fork,
        after_in_parent=lambda: _after_fork(in_child=False),
        after_in_child=lambda: _after_fork(in_child=True),
    )
