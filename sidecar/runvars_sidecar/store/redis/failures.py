"""The ways in which using Redis fails."""

from redis import exceptions


class Unfit(Exception):
    """This Redis must not be used until someone changes it or the sidecar's settings."""


class NotPrimary(Exception):
    """This Redis is a replica, as happens during a failover."""


class Unconfirmed(Exception):
    """The scripts ran, but no replica or disk confirmed it in time."""


class WritesRefused(Exception):
    """Redis answers but runs no script that may write, as when it has too few replicas or cannot save to its disk."""


FAILURES = (exceptions.RedisError, OSError, Unfit, NotPrimary, Unconfirmed)

REDIRECTIONS = (exceptions.AskError, exceptions.TryAgainError, exceptions.MovedError)
"""A key's slot has moved or is moving, which says nothing of the server."""


def describe(error: Exception) -> str:
    """The cause of a failure, for people."""
    if isinstance(error, TimeoutError):
        return "it did not answer in time"
    if isinstance(error, REDIRECTIONS):
        return "the execution's slot is moving to another node"
    return str(error).rstrip(".") or type(error).__name__
