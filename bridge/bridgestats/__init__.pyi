from .adapter.checks.comparability import check_comparable as check_comparable
from .adapter.declarations import declare as declare
from .adapter.marginal import marginal_likelihood as marginal_likelihood
from .arrays import from_draws as from_draws
from .results import Diagnostics as Diagnostics
from .results import Estimate as Estimate
