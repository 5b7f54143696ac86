"""What the client needs once gevent's monkey patching has turned threads into greenlets. It never imports gevent."""

from __future__ import annotations

import contextlib
import functools
import os
import sys
import threading
import traceback
import weakref
from collections.abc import Callable, Container
from typing import Any

import grpc

_channels: weakref.WeakSet[grpc.Channel] = weakref.WeakSet()


def cooperative_channel(make_channel: Callable[[], grpc.Channel]) -> grpc.Channel:
    """A channel whose waits let other greenlets run, if threads are greenlets.

    gRPC waits for a channel's events in C. On a greenlet that would stop the whole process, timeouts included.
    """
    monkey = sys.modules.get("gevent.monkey")
    if not (monkey and monkey.is_module_patched("threading")):
        return make_channel()
    pool, size_for_others = _move_waits_to_thread_pool()
    _channels.add(channel := make_channel())
    # Each channel keeps one of the pool's threads, and gRPC one more. A full pool would stall them, and DNS too.
    pool.maxsize = max(pool.maxsize, size_for_others + len(_channels) + 1)
    return channel


@functools.cache
def _move_waits_to_thread_pool() -> tuple[Any, int]:
    """Switch on gRPC's support for gevent. Returns the hub's pool of real threads, and the size that it had."""
    from grpc.experimental.gevent import init_gevent

    init_gevent()
    pool = sys.modules["gevent"].get_hub().threadpool
    return pool, pool.maxsize


def is_starting_subprocess() -> bool:
    """Whether the fork that is under way is gevent's `subprocess`, whose child runs another program at once."""
    return "gevent.subprocess" in sys.modules and any(
        frame.f_globals.get("__name__") == "gevent.subprocess" for frame, _ in traceback.walk_stack(sys._getframe())
    )


def keep_descriptors_until_exec() -> None:
    """In such a child, have the exec close the file descriptors that gevent would close just before it.

    gRPC restarts its poller in every forked child, and aborts the child if the poller's descriptor has been closed.
    """

    def close_on_exec(keep: Container[int], error_pipe: int) -> None:
        for descriptor in map(int, os.listdir("/dev/fd")):
            if descriptor > 2:
                with contextlib.suppress(OSError):  # The listing's own is closed by now.
                    os.set_inheritable(descriptor, descriptor in keep and descriptor != error_pipe)

    if _move_waits_to_thread_pool.cache_info().currsize:
        sys.modules["gevent.subprocess"].Popen._close_fds = staticmethod(close_on_exec)


def is_greenlet_kill(error: BaseException) -> bool:
    """Whether this is what a greenlet raises when it is killed."""
    greenlet = sys.modules.get("greenlet")
    return greenlet is not None and isinstance(error, greenlet.GreenletExit)


class PatchableLock:
    """A reentrant lock that may be made before monkey patching, and held across a wait after it."""

    def __init__(self) -> None:
        self._by_kind: dict[object, threading.RLock] = {}

    def current(self) -> threading.RLock:
        """The lock for today's kind of thread. One for real threads would take all greenlets for one owner."""
        return self._by_kind.setdefault(threading.Lock, threading.RLock())
