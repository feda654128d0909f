"""From the names that players use to the world's indices, and back."""

from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from markethall.workloads.arena.tools.definition import MAX_BATCH, Id, ToolContext, named
from markethall.workloads.arena.world.atlas import atlas
from markethall.workloads.arena.world.records import Listing
from markethall.workloads.arena.world.refusal import Refusal


def split(text: str) -> list[str]:
    """Results show a list with commas, so players write one that way too."""
    return [name.strip() for name in text.split(",")]


Ids = Annotated[
    list[Id],
    Field(max_length=MAX_BATCH),
    BeforeValidator(lambda value: split(value) if isinstance(value, str) else value),
]
Inbound = Literal["sea", "air"]
Outbound = Literal["economy", "standard", "express"]


def product(context: ToolContext, sku: str) -> int:
    index = context.world.catalogue.sku_index.get(sku.upper())
    if index is None:
        example = context.world.catalogue.products[0].sku
        raise Refusal(f"There is no SKU {sku!r}; get_products lists them, like {example}.")
    return index


def products(context: ToolContext, skus: list[str] | None, category: str | None = None) -> list[int]:
    """Every product, unless narrowed."""
    everything = context.world.catalogue.products
    chosen = (
        list(dict.fromkeys(product(context, sku) for sku in skus)) if skus else list(range(len(everything)))
    )
    if category is None:
        return chosen
    wanted = named(atlas().category_index, category, "category")
    return [index for index in chosen if everything[index].category == wanted]


def country(name: str) -> int:
    return named(atlas().country_index, name, "country")


def countries(names: list[str] | None) -> list[int]:
    return list(dict.fromkeys(map(country, names))) if names else list(range(len(atlas().countries)))


def origin(name: str) -> int:
    return named(atlas().origin_index, name, "origin")


def categories(name: str | None) -> list[int]:
    index = atlas().category_index
    return list(index.values()) if name is None else [named(index, name, "category")]


def listing(context: ToolContext, sku: str, place: str) -> Listing:
    found = context.shop.listings.get((product(context, sku), country(place)))
    if found is None:
        raise Refusal(f"You do not list {sku} in {place}. Use list_product_on first.")
    return found


def listings(context: ToolContext, skus: list[str] | None, places: list[str] | None) -> list[Listing]:
    """The shop's listings that match, in the order they were made."""
    goods, where = set(products(context, skus)), set(countries(places))
    return [
        found for (good, place), found in context.shop.listings.items() if good in goods and place in where
    ]


def some_listings(context: ToolContext, skus: list[str], places: list[str] | None) -> list[Listing]:
    found = listings(context, skus, places) if skus else []
    if not found:
        raise Refusal("None of your listings match; get_listings shows them.")
    return found


def sku_of(context: ToolContext, index: int) -> str:
    return context.world.catalogue.products[index].sku


def country_of(index: int) -> str:
    return atlas().countries[index].name


def origin_of(index: int) -> str:
    return atlas().origins[index].name


def category_of(index: int) -> str:
    return atlas().categories[index].name
