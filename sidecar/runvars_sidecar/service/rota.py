"""A queue in which keys take turns."""

from collections import OrderedDict, deque
from collections.abc import Hashable, Iterable
from typing import Generic, TypeVar

T = TypeVar("T")


class Rota(Generic[T]):
    """Each key's items stay in order, and a key with many never holds up one with few."""

    def __init__(self) -> None:
        self._queues: OrderedDict[Hashable, deque[T]] = OrderedDict()

    def __bool__(self) -> bool:
        return bool(self._queues)

    def add(self, key: Hashable, items: Iterable[T]) -> None:
        """Give at least one."""
        self._queues.setdefault(key, deque()).extend(items)

    def first_items(self) -> list[tuple[Hashable, T]]:
        """Each key's next item, in the order of their turns."""
        return [(key, queue[0]) for key, queue in self._queues.items()]

    def pop(self, key: Hashable | None = None) -> T:
        """The next item of this key, or of the one whose turn it is. That key goes to the back."""
        key = next(iter(self._queues)) if key is None else key
        queue = self._queues[key]
        item = queue.popleft()
        if queue:
            self._queues.move_to_end(key)
        else:
            del self._queues[key]
        return item
