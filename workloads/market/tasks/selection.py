"""Which of a source's tasks a section of the sweep uses."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence

from pydantic import Field, PositiveInt

from markethall.results.errors import InputError
from markethall.results.records import digest
from markethall.results.settings import Settings, suggest

_MOST_NAMED = 20


class Selection(Settings):
    """The keys that name a section's tasks and filter them."""

    tasks: str = Field(min_length=1)
    """`builtin`, a file, or a Hugging Face data set."""
    ids: tuple[str, ...] = ()
    """Only these tasks."""
    repos: tuple[str, ...] = ()
    """Only these repositories or topics."""
    subset: str | None = None
    """Only a named subset: `marketbench-93`."""
    sample: PositiveInt | None = None
    """Only this many. A larger sample holds every smaller one."""
    seed: int = 0
    """Seeds the sample, and the order in which tasks start."""

    def choose(
        self, repos: Mapping[str, str], subset_ids: Callable[[str], Sequence[str] | None], where: str
    ) -> list[str]:
        """Return the ids that pass every filter, in order. `repos` gives each task's repository by its id."""
        self.require_known(self.ids, repos, f"{where}.ids")
        self.require_known(self.repos, set(repos.values()), f"{where}.repos")
        wanted = set(self.ids or repos)
        if self.subset is not None:
            if (subset := subset_ids(self.subset)) is None:
                raise InputError(f"{where}.subset: this source has no subset {self.subset!r}; remove it")
            self.require_known(subset, repos, f"{where}.subset")
            wanted &= set(subset)
        chosen = [name for name in repos if name in wanted and (not self.repos or repos[name] in self.repos)]
        if not chosen:
            raise InputError(f"{where}: no task of {self.tasks} is selected; loosen ids, repos or subset")
        drawn = set(self.shuffled(chosen)[: self.sample])
        return [name for name in chosen if name in drawn]

    def shuffled(self, ids: Iterable[str]) -> list[str]:
        """Return the ids in the seed's order. Tasks start in it, so a run cut short is a fair sample.

        It also draws the sample, so a larger sample holds every smaller one.
        """
        return sorted(ids, key=lambda name: digest([self.seed, name]))

    def require_known(self, wanted: Iterable[str], known: Collection[str], where: str) -> None:
        if absent := [name for name in wanted if name not in known]:
            hint = suggest(absent[0], known)
            if hint.startswith("choose") and len(known) > _MOST_NAMED:
                hint = "check the spelling, or name the data set that holds it"
            more = f" (nor {len(absent) - 1} more)" if len(absent) > 1 else ""
            raise InputError(f"{where}: {self.tasks} has no {absent[0]!r}{more}; {hint}")
