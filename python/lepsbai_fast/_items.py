"""The items that all options are scored on, and which of them a label stands for."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ._cells import Cell, cells, loosened, shown
from ._checks import REAL, Integers, integers, whole
from ._labels import Indexes


@dataclass
class Items:
    count: int
    labels: list[Cell] | None = None

    @classmethod
    def of(cls, items: Any) -> Items:
        if isinstance(items, REAL):
            return cls(whole("items", items, 1))
        if isinstance(items, str | bytes | set) or not isinstance(items, Iterable) or hasattr(items, "columns"):
            raise TypeError(f"items is a {type(items).__name__}; it must be a count, or a list with a label for each")
        labels = cells(items)
        if None in labels or len(set(labels)) < len(labels):
            raise ValueError("items has a missing or repeated label; give distinct labels, or just their count")
        return cls(len(labels), None if labels == list(range(len(labels))) else labels)

    @cached_property
    def _exact(self) -> dict[Cell, int]:
        return {label: item for item, label in enumerate(self.labels or [])}

    @cached_property
    def _loose(self) -> dict[Cell, int | None]:
        """As a file may have left the labels. None for one that then fits several items."""
        found: dict[Cell, int | None] = {}
        for item, label in enumerate(map(loosened, self.labels or [])):
            found[label] = None if label in found else item
        return found

    @cached_property
    def is_numbered(self) -> bool:
        """Whether an item's index is also another's label."""
        return any(self._exact.get(item, item) != item for item in range(self.count))

    def shown(self, items: Integers) -> Any:
        return items if self.labels is None else [self.labels[item] for item in items.tolist()]

    def by_labels(self, labels: Sequence[Cell], indexes: Integers | None = None) -> Integers:
        """The items of a sheet. Its `indexes` decide, unless a label plainly means another item."""
        if self.labels is None:
            return integers("item", [loosened(label) for label in labels])
        found = [self._exact[label] if label in self._exact else self._loose.get(loosened(label)) for label in labels]
        for label, item, index in zip(labels, found, found if indexes is None else indexes.tolist(), strict=True):
            is_blurred = (
                index is not None and 0 <= index < self.count and loosened(self.labels[index]) == loosened(label)
            )
            if index is None or not (item in (None, index) or is_blurred):
                raise ValueError(
                    f"item {shown(label)!r} fits no single item; keep the worksheet's 'slot' column as it was"
                )
        return np.array(found, np.int64) if indexes is None else indexes

    def find(self, items: Any) -> Integers:
        """Text is a label, and so is a series called 'item'. A number is an index, unless it could be a label."""
        is_number = np.asarray(items).dtype.kind in "iuf"
        if self.labels is not None and (not is_number or getattr(items, "name", None) == "item"):
            return self.by_labels(cells(np.atleast_1d(np.asarray(items, object))))
        indexes = integers("items", items)
        if self.labels is None or isinstance(items, Indexes) or not all(it in self._exact for it in indexes.tolist()):
            return indexes
        labelled = self.by_labels(indexes.tolist())
        if (labelled != indexes).any() and ((indexes >= 0) & (indexes < self.count)).all():
            raise ValueError("items may be indexes or labels; give batch.items, or labels as a series named 'item'")
        return labelled
