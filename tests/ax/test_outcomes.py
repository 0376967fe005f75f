"""Direction, noise, awkward data, constraints and the choice of model."""

import numpy as np
import pytest
from ax.adapter.registry import Generators
from ax.core.observation import ObservationFeatures
from ax.exceptions.core import UserInputError
from ax.generation_strategy.generation_node import GenerationNode
from ax.generation_strategy.generation_strategy import GenerationStrategy
from ax.generation_strategy.generator_spec import GeneratorSpec
from ax.generators.torch.botorch_modular.surrogate import ModelConfig, SurrogateSpec
from botorch.exceptions import UnsupportedError
from botorch.models import SingleTaskGP
from gpytorch.kernels import RQKernel

from botorch_gittins import GittinsAcquisition
from botorch_gittins.ax import gittins_strategy, pandora_strategy, recommend

both = pytest.mark.parametrize("strategy", [gittins_strategy, pandora_strategy])


def wave(x):
    return np.sin(7 * x) + x + 0.1 * np.cos(91 * x)


def xs(points):
    return np.array([point["x"] for point in points])


@both
@pytest.mark.parametrize("noise", ["inferred", "sem", "zero", "some sem", "option"])
def test_direction_shift_and_scale_change_nothing(lab, strategy, noise):
    def suggestion(scale, shift):
        def result(x):
            y, sem = scale * wave(x) + shift, abs(scale) * (0.1 + x / 5)
            forms = {
                "sem": (y, sem),
                "zero": (y, 0.0),
                "some sem": (y, sem) if x < 0.5 else y,
            }
            return forms.get(noise, y)

        given = 0.5 * scale**2 if noise == "option" else None
        run = lab(
            strategy(budget=30, seed=0, noise_variance=given),
            objective="y" if scale > 0 else "-y",
        )
        index, point = run.attach_grid(result, 6).ask()
        note = run.note(index)
        assert given is None or note["noise_variance"] == pytest.approx(
            given, rel=1e-9, abs=0
        )
        return point["x"], (note["mean"] - shift) / scale, note["bonus"] / scale

    expected = suggestion(1, 0)
    for scale, shift in ((-1, 0), (1e-6, 5e-3), (1e9, -1e11)):
        assert suggestion(scale, shift) == pytest.approx(expected, abs=1e-3)


def test_constant_outcomes_then_a_clear_optimum(lab):
    run = lab(gittins_strategy(budget=25, seed=0, initial_trials=1))
    run.run(lambda x: 0.1 + max(0.0, 1 - abs(x - 0.85) / 0.1), 25)
    assert recommend(run.client)["x"] == pytest.approx(0.85, abs=0.03)


def test_binary_outcomes(lab, rng):
    run = lab(gittins_strategy(budget=30, seed=0))
    points = run.run(lambda x: float(rng.random() < (0.95 if x > 0.7 else 0.05)), 30)
    assert (xs(points[-10:]) > 0.7).sum() >= 9


@pytest.mark.parametrize("loss", [-20.0, -1e6])
@pytest.mark.parametrize("where", [0.1, 0.5])
def test_one_large_loss_is_counted_but_does_not_derail(lab, rng, loss, where):
    run = lab(gittins_strategy(budget=20, seed=0)).attach(
        lambda x: loss, [{"x": where}]
    )
    points = run.run(lambda x: -((x - 0.7) ** 2) + 0.01 * rng.normal(), 19)
    assert xs(points[-4:]) == pytest.approx(0.7, abs=0.1)
    mean, sem = run.client.predict([{"x": where}])[0]["y"]
    assert mean < loss / 4
    assert mean - 2 * sem < loss


def test_a_loss_is_not_clipped_from_an_arms_mean(lab):
    risky, steady = iter([1.0] * 7 + [-20.0]), iter([0.5, 0.6] * 4)
    run = lab(gittins_strategy(budget=17), {"x": ["risky", "steady"]})
    run.attach(
        lambda x: next(risky if x == "risky" else steady),
        [{"x": "risky"}, {"x": "steady"}] * 8,
    )
    assert run.ask()[1] == recommend(run.client) == {"x": "steady"}


def test_hundreds_of_repeats(lab, rng):
    def result(x):
        return -((x - 0.8) ** 2) + 0.02 * rng.normal()

    run = lab(gittins_strategy(budget=220, seed=0)).attach(result, [{"x": 0.2}] * 200)
    assert xs(run.run(result, 20)[-3:]) == pytest.approx(0.8, abs=0.15)


@pytest.mark.parametrize("strategy", [gittins_strategy(budget=200), None])
def test_a_lucky_reading_is_not_recommended(lab, strategy):
    steady = iter([0.0, 2.0] * 50)
    run = lab(strategy, {"x": list("ABCDEFGH")})
    for arm, mean in zip("CDEFGH", [-1.3, -0.8, -0.4, -0.2, 0.1, 0.5], strict=True):
        run.attach(lambda x, mean=mean: (mean, 0.3), [{"x": arm}])
    run.attach(
        lambda x: (1.5 if x == "A" else next(steady), 1.0),
        [{"x": "A"}] + [{"x": "B"}] * 100,
    )
    assert recommend(run.client) == {"x": "B"}


def test_an_infinite_result_is_named(lab):
    run = lab(gittins_strategy(budget=9)).attach_grid(
        lambda x: np.inf if x > 0.9 else x, 3
    )
    with pytest.raises(UserInputError, match="Trial 2 reports y=inf"):
        run.ask()


def test_scalarised_objective_with_a_tracking_metric(lab):
    def result(x):
        return {"aaa": -x, "gain": 100 * x, "waste": x * x}

    run = lab(gittins_strategy(budget=9, seed=0), objective="0.03 * gain - 2 * waste")
    run.client.configure_tracking_metrics(["aaa"])
    index, point = run.attach_grid(result).ask()
    assert point["x"] == pytest.approx(0.75, abs=0.07)
    assert run.note(index)["mean"] == pytest.approx(1.125, abs=0.01)
    adapter = run.client._generation_strategy.adapter
    value = adapter.evaluate_acquisition_function([ObservationFeatures(point)])
    assert value == pytest.approx([run.note(index)["mean"]])


@both
def test_violations_are_rare_when_the_optimum_is_on_the_boundary(lab, strategy):
    runs = []
    for offset in (-100, 100):
        rng = np.random.default_rng(1)

        def result(x, z, offset=offset, rng=rng):
            return {
                "y": x + z + offset + 0.02 * rng.normal(),
                "c": x * x + z * z + 0.02 * rng.normal(),
            }

        space = {"x": (0.0, 1.0), "z": (0.0, 1.0)}
        run = lab(
            strategy(budget=26, seed=0, initial_trials=5), space, limits=["c <= 0.4"]
        )
        runs.append(
            np.array(
                [[p["x"], p["z"]] for p in run.run(result, 26 if offset < 0 else 7)]
            )
        )
        best = recommend(run.client)
        assert offset > 0 or best["x"] + best["z"] > 0.8
        assert best["x"] ** 2 + best["z"] ** 2 < 0.43
    assert ((runs[0][5:] ** 2).sum(1) > 0.4).mean() < 0.1
    np.testing.assert_allclose(runs[0][:7], runs[1], atol=0.01)


def test_a_goal_changed_midway_is_followed(lab):
    run = lab(gittins_strategy(budget=9, seed=0)).attach_grid(lambda x: x)
    assert run.ask()[1]["x"] > 0.9
    run.client.configure_optimization("-y")
    assert run.ask()[1]["x"] < 0.1


def test_results_reported_at_different_steps(lab):
    run = lab(gittins_strategy(budget=8, seed=0))
    for step in range(8):
        index, point = run.ask()
        run.client.complete_trial(
            index, {"y": -((point["x"] - 0.3) ** 2)}, 10 + step % 2
        )
    assert recommend(run.client) == {"x": pytest.approx(0.3, abs=0.1)}


@both
def test_the_users_own_surrogate(lab, strategy):
    spec = SurrogateSpec(
        model_configs=[ModelConfig(SingleTaskGP, covar_module_class=RQKernel)]
    )
    run = lab(strategy(budget=9, seed=0, surrogate_spec=spec), objective="-y")
    assert run.attach_grid(lambda x: (x - 0.4) ** 2).ask()[1]["x"] == pytest.approx(
        0.4, abs=0.1
    )
    model = run.client._generation_strategy.adapter.generator.surrogate.model
    assert isinstance(model.covar_module, RQKernel)


def bare(**options):
    arguments = {
        "botorch_acqf_class": GittinsAcquisition,
        "botorch_acqf_options": options,
    }
    node = GenerationNode(
        "mine", [GeneratorSpec(Generators.BOTORCH_MODULAR, arguments)]
    )
    return GenerationStrategy(nodes=[node])


def test_the_bare_class_follows_direction_constraints_and_pending(lab, tmp_path):
    run = lab(bare(horizon=10), objective="-y", limits=["c >= 0.5"])
    run.attach_grid(lambda x: {"y": x, "c": x})
    assert all(0.5 < p["x"] < 0.65 for p in run.client.get_next_trials(2).values())
    run.client.save_to_json_file(str(tmp_path / "bare.json"))
    assert (
        type(run.client)
        .load_from_json_file(str(tmp_path / "bare.json"))
        .get_next_trials(1)
    )


@pytest.mark.parametrize(
    ("options", "objective", "message"),
    [
        ({}, "y, c", "Scalarise"),
        ({"noise_variance": 1.0}, "y", "gittins_strategy"),
        ({"maximize": False}, "y", "maximize"),
    ],
)
def test_the_bare_class_refuses_what_it_cannot_honour(lab, options, objective, message):
    run = lab(bare(**options), objective=objective).attach_grid(
        lambda x: {"y": x, "c": -x}
    )
    with pytest.raises((UnsupportedError, TypeError), match=message):
        run.ask()
