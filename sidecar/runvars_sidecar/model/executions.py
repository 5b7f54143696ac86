"""An execution's states and lifecycle events, numbered as in the proto."""

import enum


class State(enum.IntEnum):
    ABSENT = 0
    RUNNING = 1
    PAUSED = 2
    FAILED = 3
    CANCELLED = 4
    COMPLETED = 5
    EXPIRED = 6


class Lifecycle(enum.IntEnum):
    STARTED = 1
    PAUSED = 2
    RESUMED = 3
    FAILED = 4
    CANCELLED = 5
    COMPLETED = 6
    EXPIRED = 7
