"""What the store is told by whoever starts it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from runvars_sidecar.model.limits import Limits
from runvars_sidecar.store.redis.connection import Connector


@dataclass(frozen=True)
class StoreOptions:
    """The settings of the same names. Times are seconds."""

    connector: Connector
    namespace: str
    limits: Limits
    ttl: float
    keep_history: float
    remember_completed: float
    timeout: float
    durability: Literal["auto", "replicated", "fsync", "none"]
    allow_eviction: bool
    require_encryption: bool
    on_round_trip: Callable[[float, int], None]
    on_lifecycle: Callable[[str, str], None]
    """Is told each lifecycle event and its workflow, in just one of the namespace's sidecars."""

    @property
    def is_cluster(self) -> bool:
        return self.connector.url.kind == "cluster"
