"""The scenario that a family and its settings call for."""

from __future__ import annotations

from typing import Any

from jeffreys.core.effect_study import EffectStudy
from jeffreys.planning.scenario import Scenario


def _is_one_effect(family: object) -> bool:
    return isinstance(family, type) and issubclass(family, EffectStudy)


def scenario_for(family: type, *hypotheses: Any, **settings: Any) -> Scenario:
    """The true effect, the alternative and the null follow the family."""
    if not _is_one_effect(family):
        # This adds the families with formulas, which load pandas, to those that can be planned.
        import jeffreys.planning.linear  # noqa: F401
        from jeffreys.studies.anova.study import Anova

        if family is Anova and settings.get("contrast") is None:
            from jeffreys.planning.one_way import OneWayScenario

            return OneWayScenario(family, *hypotheses, **settings)
    return Scenario(family, *hypotheses, **settings)


def scenario_and_groups(
    family: type, *hypotheses: Any, groups: int | None, **settings: Any
) -> tuple[Scenario, int]:
    """Also the number of groups that have a size of their own. An ANOVA's share one."""
    if not _is_one_effect(family):
        settings["groups"], groups = groups, None
    scenario = scenario_for(family, *hypotheses, **settings)
    return scenario, scenario.groups(groups)
