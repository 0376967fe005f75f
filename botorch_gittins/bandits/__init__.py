"""Bandits with a fixed set of arms: beliefs, policies and a simulator.

A belief holds all the state and a policy is a stateless function of one, so the same
objects serve live traffic and, with a leading batch dimension, simulation.
"""

from botorch_gittins.bandits.batches import batch_weights
from botorch_gittins.bandits.bayes_optimal import BayesOptimal, expected_reward
from botorch_gittins.bandits.belief import Belief
from botorch_gittins.bandits.contextual import ContextualBelief
from botorch_gittins.bandits.correlated import CorrelatedBelief
from botorch_gittins.bandits.decisions import Guardrail, report, should_stop
from botorch_gittins.bandits.families.binary import BetaBelief
from botorch_gittins.bandits.families.counts import CountBelief
from botorch_gittins.bandits.families.gaussian import GaussianBelief
from botorch_gittins.bandits.families.revenue import RevenueBelief
from botorch_gittins.bandits.family import FamilyBelief
from botorch_gittins.bandits.heuristics import (
    GPUCB,
    UCB,
    EpsilonGreedy,
    ExpectedImprovement,
    ProbabilityOfImprovement,
    Thompson,
)
from botorch_gittins.bandits.noise import NoiseLaw
from botorch_gittins.bandits.policy import Gittins, Policy
from botorch_gittins.bandits.simulator import (
    Estimate,
    Simulation,
    largest_reward_share,
    simulate,
)
from botorch_gittins.bandits.storage import from_dict, load, save, to_dict

__all__ = [
    "GPUCB",
    "UCB",
    "BayesOptimal",
    "Belief",
    "BetaBelief",
    "ContextualBelief",
    "CorrelatedBelief",
    "CountBelief",
    "EpsilonGreedy",
    "Estimate",
    "ExpectedImprovement",
    "FamilyBelief",
    "GaussianBelief",
    "Gittins",
    "Guardrail",
    "NoiseLaw",
    "Policy",
    "ProbabilityOfImprovement",
    "RevenueBelief",
    "Simulation",
    "Thompson",
    "batch_weights",
    "expected_reward",
    "from_dict",
    "largest_reward_share",
    "load",
    "report",
    "save",
    "should_stop",
    "simulate",
    "to_dict",
]
