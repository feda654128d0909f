"""A user's catalogue of real listings: one row for each supplier's offer of a product."""

from pathlib import Path

from markethall.results.reader import Field, read_table
from markethall.results.settings import parse_settings
from markethall.workloads.arena.world.scenario import CatalogueRow

_FIELDS = (
    Field("product", aliases=("sku", "product_name", "title")),
    Field("category"),
    Field("supplier", aliases=("supplier_name", "vendor")),
    Field("origin", aliases=("country", "supplier_country"), required=False),
    Field("unit_cost", "money", aliases=("cost", "price", "unit_price")),
    Field("moq", "integer", aliases=("minimum_order",), required=False),
    Field("stock", "integer", required=False),
    Field("lead_days", "integer", aliases=("lead_time", "lead_time_days"), required=False),
    Field("quality", "probability", required=False),
    Field("weight_kg", "number", required=False),
)


def read_catalogue(path: Path) -> tuple[CatalogueRow, ...]:
    """Raises InputError, naming the row."""
    offers = []
    for row in read_table(path, _FIELDS):
        values = {name: value for name, value in row.values.items() if value is not None}
        values["category"] = values["category"].lower()
        if "origin" in values:
            values["origin"] = values["origin"].upper()
        offers.append(parse_settings(CatalogueRow, values, row.where))
    return tuple(offers)
