"""What it costs to start a change at each topology, escalations included."""

import numpy as np

from shunter.catalog.model import Config
from shunter.topology.inverted_index import Scores


def plan_tokens(config: Config, groups: int) -> Scores:
    """Return the tokens that a plan of each of SIZES is granted, if MULTIAGENT divides its files into `groups`.

    A change that needs MULTIAGENT has more files than SUBAGENT takes, so it is priced with at least that many groups.
    """
    presets, groups = config.plans, max(groups, config.selector.subagent_files + 1)
    team = groups * presets.group.budget.tokens + presets.review.budget.tokens
    return np.array([presets.fastpath.budget.tokens, presets.subagent.budget.tokens, team], float)


def research_tokens(config: Config) -> int:
    """Return the tokens that a DEEPRESEARCH plan is granted."""
    presets = config.plans
    return presets.explore.budget.tokens + presets.read.budget.tokens + presets.synthesise.budget.tokens


def tokens_granted(plans: Scores, start: int, needed: int) -> float:
    """Return the tokens of every plan from the size `start` up to the first that is large enough for `needed`."""
    return float(plans[start : max(start, needed) + 1].sum())


def cost_matrix(config: Config, groups: int) -> Scores:
    """Return the cost in tokens of starting at each size (rows) a change that needs each size (columns)."""
    plans, selector = plan_tokens(config, groups), config.selector
    costs = np.zeros((len(plans), len(plans)))
    for start, needed in np.ndindex(costs.shape):
        wasted_attempts, two_sizes_off = max(needed - start, 0), abs(needed - start) == 2
        costs[start, needed] = (
            tokens_granted(plans, start, needed)
            + wasted_attempts * selector.wasted_attempt_tokens
            + two_sizes_off * (selector.confusion_cost - 1) * plans[1]
        )
    return costs
