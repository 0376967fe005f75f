"""Bandits with a fixed set of arms: beliefs, policies and a simulator.

A belief holds all the state and a policy is a stateless function of one, so the same
objects serve live traffic and, with a leading batch dimension, simulation.
"""

from botorch_gittins.bandits.beliefs.base import Belief
from botorch_gittins.bandits.beliefs.binary import BetaBelief
from botorch_gittins.bandits.beliefs.contextual import ContextualBelief
from botorch_gittins.bandits.beliefs.correlated import CorrelatedBelief
from botorch_gittins.bandits.beliefs.counts import CountBelief
from botorch_gittins.bandits.beliefs.family import FamilyBelief
from botorch_gittins.bandits.beliefs.gaussian import GaussianBelief
from botorch_gittins.bandits.beliefs.revenue import RevenueBelief
from botorch_gittins.bandits.beliefs.storage import from_dict, load, save, to_dict
from botorch_gittins.bandits.decisions.guardrails import Guardrail
from botorch_gittins.bandits.decisions.reporting import report
from botorch_gittins.bandits.decisions.verdict import should_stop
from botorch_gittins.bandits.inference.noise import NoiseLaw
from botorch_gittins.bandits.policies.base import Gittins, Policy
from botorch_gittins.bandits.policies.batches import batch_weights
from botorch_gittins.bandits.policies.bayes_optimal import BayesOptimal, expected_reward
from botorch_gittins.bandits.policies.heuristics import (
    GPUCB,
    UCB,
    EpsilonGreedy,
    ExpectedImprovement,
    ProbabilityOfImprovement,
    Thompson,
)
from botorch_gittins.bandits.simulator import (
    Estimate,
    Simulation,
    largest_reward_share,
    simulate,
)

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
