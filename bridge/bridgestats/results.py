"""An estimate, and the verdict on whether it can be trusted."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from xarray import DataTree

MAX_R_HAT = 1.05
MIN_ESS = 100
MAX_DIVERGENT_SHARE = 0.002
# A few divergences are harmless where a proposal fits the posterior closely. Where none does, they mark a
# region that the draws miss, such as the neck of a funnel, and the estimate is too low by several errors.
MAX_ERROR_WITH_DIVERGENCES = 0.005
MIN_EFFECTIVE_TERMS = 50
MAX_MISMATCH = 6.0
_SHOWN_MODES = 8


@dataclass(frozen=True)
class Diagnostics:
    """What is known about the quality of an estimate. ``str()`` gives a one-line verdict.

    Attributes
    ----------
    draws : int
        The number of posterior draws; 0 if there was nothing to sample.
    evaluations : int
        The number of proposal points in the bridge.
    r_hat, ess : float
        The largest split R-hat and the smallest effective sample size over the parameters and their squares.
    slowest : str
        The parameter with that effective sample size.
    divergences : int
        Divergent transitions, where the sampler reported them.
    effective_terms : float
        How many equal terms would carry as much as the bridge terms do, on the worse side of the bridge.
        It is small when their tails are heavy.
    mismatch : float
        The largest gap, in standard errors, between a moment of the draws and of the density.
    converged : bool
        Whether the bridge equation was solved.
    loose : bool
        Whether the error is too large for any divergence to be harmless.
    unsettled : bool
        Whether the estimate rose when a divergent fit was repeated with smaller steps.
    missed_target : float or None
        The requested error, if the budget ran out before it was reached.
    searched : tuple of str
        The ways in which missed modes were looked for; empty if they were not.
    copies : int
        How many times label swaps and sign flips repeat the posterior, where the chains did not pass between copies.
    modes : tuple of float
        Each mode's share of the mass, largest first. A mode and its copies count as one.
    summed, noncentred : tuple of str
        The discrete variables that were summed out, and the variables that were sampled in non-centred form.
    unresolved : str
        Why mass that was found could not be added, if so.

    Examples
    --------
    >>> import numpy as np
    >>> import bridgestats
    >>> draws = np.random.default_rng(0).normal(size=(4, 500, 1))
    >>> estimate = bridgestats.from_draws(draws, lambda x: -x[:, 0] ** 2 / 2, random_seed=1)
    >>> estimate.diagnostics.draws, estimate.diagnostics.problems
    (2000, ())
    """

    draws: int = 0
    evaluations: int = 0
    r_hat: float = 1.0
    ess: float = float("inf")
    slowest: str = ""
    divergences: int = 0
    effective_terms: float = float("inf")
    mismatch: float = 0.0
    converged: bool = True
    loose: bool = False
    unsettled: bool = False
    missed_target: float | None = None
    searched: tuple[str, ...] = ()
    copies: int = 1
    modes: tuple[float, ...] = ()
    summed: tuple[str, ...] = ()
    noncentred: tuple[str, ...] = ()
    unresolved: str = ""

    @property
    def foreign_draws(self) -> bool:
        """Whether the chains have mixed well, but over some other density."""
        return self.mismatch > MAX_MISMATCH and self.r_hat <= MAX_R_HAT and self.divergences == 0

    @property
    def problems(self) -> tuple[str, ...]:
        """Each reason to distrust the estimate, with its fix."""
        if self.unresolved:
            return (self.unresolved,)
        other_cause = "an improper posterior" if self.searched else "several modes or an improper posterior"
        checks = [
            (
                self.divergences <= (0 if self.loose else MAX_DIVERGENT_SHARE * self.draws),
                f"{self.divergences} of {self.draws} transitions diverged "
                "(raise target_accept, or use a non-centred parameterisation)",
            ),
            (
                not self.unsettled,
                "the estimate still rose as the sampler's steps got smaller, so there is a region, such as the "
                "neck of a funnel, that it cannot enter (use a non-centred parameterisation)",
            ),
            (
                self.r_hat <= MAX_R_HAT,
                f"the chains disagree, with R-hat {self.r_hat:.2f} "
                f"(run them for longer, and look for {other_cause})",
            ),
            (
                self.ess >= MIN_ESS,
                f"the effective sample size of {self.slowest} is only {self.ess:.0f} (take more draws)",
            ),
            (
                self.converged,
                "the bridge did not converge (check that the draws are from this density, or take more)",
            ),
            (
                self.effective_terms >= MIN_EFFECTIVE_TERMS,
                f"the bridge terms have heavy tails, and about {self.effective_terms:.0f} of them carry the "
                "estimate (take more draws, or reparameterise so that the posterior is closer to normal)",
            ),
            (
                self.mismatch <= MAX_MISMATCH,
                f"the draws do not follow the density, by {self.mismatch:.0f} standard errors "
                "(use MCMC draws from this very model and data, and declare every bound)",
            ),
        ]
        return tuple(problem for passed, problem in checks if not passed)

    def _findings(self) -> str:
        notes = [f" Summed out {', '.join(self.summed)}."] if self.summed else []
        if self.noncentred:
            notes.append(f" Sampled {', '.join(self.noncentred)} in non-centred form.")
        if self.searched:
            shown = [f"{mass:.3f}" for mass in self.modes[:_SHOWN_MODES] if mass >= 0.001]
            more = ", ..." * (sum(mass >= 0.001 for mass in self.modes) > _SHOWN_MODES)
            found = f"modes of mass {', '.join(shown)}{more}" if len(shown) > 1 else "one mode"
            copies = f", in {self.copies:,} symmetric copies" * (self.copies > 1)
            notes.append(f" A search by {', '.join(self.searched)} found {found}{copies}.")
        return "".join(notes)

    def __str__(self) -> str:
        if self.problems:
            return f"Not reliable: {'; '.join(self.problems)}."
        if not self.draws:
            return f"Exact: there was nothing to sample.{self._findings()}"
        verdict = (
            f"Reliable: R-hat {self.r_hat:.3f}, effective sample size {self.ess:.0f}, "
            f"{self.divergences} divergences"
        )
        if self.missed_target is not None:
            verdict += (
                f"; but the error is above the target of {self.missed_target:g} (raise max_evaluations)"
            )
        return f"{verdict}.{self._findings()}"


@dataclass(frozen=True)
class Estimate:
    """A log marginal likelihood with its numerical error.

    Attributes
    ----------
    log_marginal : float
        The natural logarithm of the marginal likelihood.
    error : float
        Its standard error, which means nothing unless the estimate is reliable.
    diagnostics : Diagnostics
        The grounds for `reliable`.

    Examples
    --------
    >>> import numpy as np
    >>> import bridgestats
    >>> draws = np.random.default_rng(0).normal(size=(4, 500, 1))
    >>> estimate = bridgestats.from_draws(draws, lambda x: -x[:, 0] ** 2 / 2, random_seed=1)
    >>> print(estimate.reliable, f"{estimate.log_marginal:.2f}")  # The log of √(2π).
    True 0.92
    """

    log_marginal: float
    error: float
    diagnostics: Diagnostics = field(default_factory=Diagnostics)
    _build_trace: "Callable[[], DataTree] | None" = field(default=None, compare=False, repr=False)
    _find_basis: Callable[[], Any] | None = field(default=None, compare=False, repr=False)

    @property
    def reliable(self) -> bool:
        """Whether every diagnostic passed."""
        return not self.diagnostics.problems

    def noting(self, **facts: Any) -> "Estimate":
        """A copy with these fields of its diagnostics changed."""
        return replace(self, diagnostics=replace(self.diagnostics, **facts))

    @cached_property
    def trace(self) -> "DataTree | None":
        """The posterior draws of a PyMC model, or None if there are none."""
        return None if self._build_trace is None else self._build_trace()

    @cached_property
    def basis(self) -> Any:
        """A PyMC model's observations and improper priors, for `check_comparable`. None for arrays."""
        return None if self._find_basis is None else self._find_basis()

    def __getstate__(self) -> dict[str, Any]:
        # The builders hold graphs, which need not pickle; what they build does.
        built = {"trace": self.trace, "basis": self.basis}
        return {**vars(self), "_build_trace": None, "_find_basis": None, **built}

    def __str__(self) -> str:
        error = f" ± {self.error:.2g}" if self.reliable else ""
        return f"log marginal likelihood {self.log_marginal:.5f}{error}\n{self.diagnostics}"
