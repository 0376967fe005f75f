"""Analysis cards: what has been earned, and why each trial was chosen."""

from __future__ import annotations

from html import escape
from typing import Any

import pandas as pd
import plotly.graph_objects as go
from ax.adapter.base import Adapter
from ax.analysis.analysis import Analysis
from ax.analysis.plotly.plotly_analysis import (
    PlotlyAnalysisCard,
    create_plotly_analysis_card,
)
from ax.core.experiment import Experiment
from ax.generation_strategy.generation_strategy import GenerationStrategy

from botorch_gittins.ax.goal import read_goal
from botorch_gittins.ax.hooks import MARK
from botorch_gittins.ax.registration import IndexGenerators
from botorch_gittins.ax.trials import read_trials


class _TrialPlot(Analysis):
    """A plot of a table with a row for each trial or pull."""

    title: str
    subtitle: str
    needs: str

    def table(self, experiment: Experiment) -> pd.DataFrame:
        raise NotImplementedError

    def traces(self, table: pd.DataFrame) -> list[go.Scatter]:
        raise NotImplementedError

    def validate_applicable_state(
        self,
        experiment: Experiment | None = None,
        generation_strategy: GenerationStrategy | None = None,
        adapter: Adapter | None = None,
    ) -> str | None:
        ready = experiment is not None and len(self.table(experiment)) > 0
        return None if ready else f"This analysis needs {self.needs}."

    def compute(
        self,
        experiment: Experiment | None = None,
        generation_strategy: GenerationStrategy | None = None,
        adapter: Adapter | None = None,
    ) -> PlotlyAnalysisCard:
        if experiment is None:
            raise ValueError("`experiment` is None; use `client.compute_analyses`.")
        sign, table = read_goal(experiment).reported_sign, self.table(experiment)
        assert experiment.optimization_config is not None
        label = experiment.optimization_config.objective.expression
        label = label.removeprefix("-") if sign < 0 else label
        figure = go.Figure(self.traces(table))
        figure.update_layout(
            xaxis_title="Trial",
            yaxis_title=escape(label),
            legend_orientation="h",
            legend_y=1.1,
        )
        return create_plotly_analysis_card(
            type(self).__name__, self.title, self.subtitle, table, figure
        )


class CumulativeRewardPlot(_TrialPlot):
    """The running total of the objective. A batch's arms count once for each pull."""

    title = "Cumulative reward"
    subtitle = "The running total of the objective. Its slope is the reward per trial."
    needs = "a trial that has reported the objective"

    def table(self, experiment: Experiment) -> pd.DataFrame:
        goal = read_goal(experiment)
        rows = [
            (trial.number, goal.reported_sign * trial.pulls * reward.mean)
            for trial in read_trials(experiment)
            if (reward := goal.reward(trial))
        ]
        table = pd.DataFrame(rows, columns=["trial_index", "reward"])
        table = table.groupby("trial_index", as_index=False).sum()
        return table.assign(cumulative_reward=table.reward.cumsum())

    def traces(self, table: pd.DataFrame) -> list[go.Scatter]:
        return [
            go.Scatter(
                x=table.trial_index, y=table.cumulative_reward, mode="lines+markers"
            )
        ]


class ExplorationBonusPlot(_TrialPlot):
    """Each suggestion's index, split into its predicted mean and its bonus."""

    title = "Why each trial was chosen"
    subtitle = (
        "The predicted mean of each suggestion when it was made, and its index. The "
        "gap between them is the exploration bonus."
    )
    needs = "a trial chosen by an index, after the initial design"

    def table(self, experiment: Experiment) -> pd.DataFrame:
        return pd.DataFrame(
            {"trial_index": index, **pull, "index": pull["mean"] + pull["bonus"]}
            for index, trial in experiment.trials.items()
            for run in trial.generator_runs
            for pull in (run.gen_metadata or {}).get(MARK, {}).get("pulls", ())
            if "bonus" in pull
        )

    def traces(self, table: pd.DataFrame) -> list[go.Scatter]:
        trials = table.trial_index
        return [
            go.Scatter(
                x=trials, y=table["mean"], name="Predicted mean", mode="lines+markers"
            ),
            go.Scatter(
                x=trials, y=table["index"], name="Mean and bonus", fill="tonexty"
            ),
        ]


def _other_metrics(row: pd.Series) -> str:
    """A line for each of a report's other metrics, with its interval."""
    return "".join(
        f"<br>{escape(name.removesuffix('_mean'))}: {row[name]:.3g} "
        f"({row[f'{name}_low']:.3g} to {row[f'{name}_high']:.3g})"
        for name in row.index
        if name.endswith("_mean")
    )


class ABTestReport(Analysis):
    """The `report` of a `bandit_strategy`: each arm's lift, and whether to stop."""

    def validate_applicable_state(
        self,
        experiment: Experiment | None = None,
        generation_strategy: GenerationStrategy | None = None,
        adapter: Adapter | None = None,
    ) -> str | None:
        if experiment is not None and generation_strategy is not None:
            spec = generation_strategy.current_node.generator_specs[0]
            if (
                spec.generator_enum is IndexGenerators.BANDIT
                and not experiment.lookup_data().empty
            ):
                return None
        return "This analysis needs a trial of a `bandit_strategy` that has results."

    def compute(
        self,
        experiment: Experiment | None = None,
        generation_strategy: GenerationStrategy | None = None,
        adapter: Adapter | None = None,
    ) -> PlotlyAnalysisCard:
        if experiment is None or generation_strategy is None:
            raise ValueError("`experiment` is None; use `client.compute_analyses`.")
        fitted: Any = generation_strategy.fit(experiment)
        test = fitted.latest()
        table, control = test.report(), test.label(test.control)
        labels = [
            f"{escape(arm)}<br>{row.relative_lift:+.1%}, {row.chance_best:.0%} best, "
            f"{row.pulls:,.0f} pulls{_other_metrics(row)}"
            for arm, (_, row) in zip(table.index, table.iterrows(), strict=True)
        ]
        errors = {
            "array": table.lift_high - table.lift,
            "arrayminus": table.lift - table.lift_low,
        }
        figure = go.Figure(
            go.Scatter(
                x=table.lift, y=labels, error_x=errors, mode="markers", marker_size=10
            )
        )
        figure.add_vline(0, line_dash="dot")
        figure.update_layout(
            xaxis_title=f"Lift over {escape(control)}, with its 95% interval",
            yaxis={"type": "category", "autorange": "reversed"},
        )
        gain, low, high = (
            f"{float(f'{total:.3g}'):,.12g}"
            for total in table[["gain", "gain_low", "gain_high"]].sum()
        )
        subtitle = (
            f"{test.should_stop().reason} The gain over an even split is {gain} so "
            f"far, with a 95% interval of {low} to {high}."
        )
        return create_plotly_analysis_card(
            type(self).__name__,
            "A/B test",
            escape(subtitle, quote=False),
            table.reset_index(),
            figure,
        )
