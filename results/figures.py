"""Typed records for a summary's data, and their one translation to and from plain JSON."""

from collections.abc import Mapping
from typing import Any, ClassVar, Self

from pydantic import BaseModel, ConfigDict, SerializerFunctionWrapHandler, model_serializer, model_validator

from markethall.results.summary import Estimate


class Figures(BaseModel):
    """A typed record that is a summary's `data`, or a part of it.

    A workload builds the record and passes `to_data()` to its Summary, and the report gets it back with
    `from_data`. In JSON, a field of type Estimate is a plain number, and its bounds are under "intervals":

        {"net_worth": 91000.0, "intervals": {"net_worth": [88000.0, 94000.0]}}

    Stored summaries are read through these records, so a field that is added later needs a default.
    """

    model_config = ConfigDict(frozen=True, defer_build=True)

    no_interval: ClassVar[tuple[None, None] | None] = None
    """How unknown bounds are written. The market publishes null, and the arena [null, null]."""
    optional_keys: ClassVar[tuple[str, ...]] = ()
    """Fields that are left out of the JSON while they are None."""

    def to_data(self) -> dict[str, Any]:
        return self.model_dump()

    @classmethod
    def from_data(cls, data: Mapping[str, Any]) -> Self:
        return cls.model_validate(data)

    @model_validator(mode="before")
    @classmethod
    def _join_intervals(cls, data: Any) -> Any:
        if not isinstance(data, Mapping) or "intervals" not in data:
            return data
        joined = dict(data)
        for name, bounds in joined.pop("intervals").items():
            joined[name] = Estimate(data[name], *(bounds or (None, None)))
        return joined

    @model_serializer(mode="wrap")
    def _split_intervals(self, serialize: SerializerFunctionWrapHandler) -> dict[str, Any]:
        data: dict[str, Any] = serialize(self)
        for name, field in self:
            if isinstance(field, Estimate):
                bounds = self.no_interval if field.low is None else (field.low, field.high)
                data[name] = field.value
                data.setdefault("intervals", {})[name] = None if bounds is None else list(bounds)
            elif field is None and name in self.optional_keys:
                del data[name]
        return data
