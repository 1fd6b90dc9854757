"""The memory that work on one design has to share."""

from typing import NamedTuple

from shrinkpath.runtime.memory import require_memory


class Budget(NamedTuple):
    held: float = 0.0
    """The doubles that the folds' statistics and the designs themselves take."""
    fits: int = 1
    """How many threads may be fitting a design like this one."""

    def require(self, doubles: float, what: str, advice: str = "") -> "Budget":
        """Refuse unless each fit has room for this many more doubles. Returns what is then held."""
        held = self.held + self.fits * doubles
        if self.fits > 1:
            what, advice = (
                f"{what}, on {self.fits} threads,",
                f"{advice} A lower n_jobs needs less.",
            )
        require_memory(held, what, advice.strip())
        return Budget(held, self.fits)
