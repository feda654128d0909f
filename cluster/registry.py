"""Which workload answers to which section of a sweep file."""

BUILT_IN = {
    "arena": "markethall.workloads.arena.workload:ArenaWorkload",
    "market": "markethall.workloads.market.workload:MarketWorkload",
}
