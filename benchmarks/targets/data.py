"""Seeded data sets of any size."""

import itertools

import numpy as np
import pandas as pd

SEED = 20


def two_groups(n):
    arm = np.arange(n) % 2
    return pd.DataFrame({"g": np.array(["a", "b"])[arm], "y": np.random.default_rng(SEED).normal(-0.3 * arm)})


def ratings(n):
    data = two_groups(n)
    return data.assign(y=(3 + data.y).round().clip(1, 5).astype(int))


def successes(n):
    data = two_groups(n)
    return data.assign(y=(data.y > 0).astype(int))


def correlated(n, columns=("x", "y")):
    rng = np.random.default_rng(SEED)
    return pd.DataFrame(rng.normal(size=(n, len(columns))) + rng.normal(0, 0.5, (n, 1)), columns=columns)


def categories(n, rows=2, columns=2):
    rng = np.random.default_rng(SEED)
    return pd.DataFrame(
        {"a": rng.choice(list("abcdef")[:rows], n), "b": rng.choice(list("pqrstuvw")[:columns], n)}
    )


def regression(n, p, correlation=0.5):
    """Neighbouring predictors are correlated, and every fifth has an effect."""
    rng = np.random.default_rng([SEED, p])
    x = rng.normal(size=(p, n))
    for j in range(1, p):
        x[j] = correlation * x[j - 1] + np.sqrt(1 - correlation**2) * x[j]
    return pd.DataFrame({f"x{j}": x[j] for j in range(p)} | {"y": 0.3 * x[::5].sum(0) + rng.normal(size=n)})


def factorial(levels, repeats=1, keep=1.0, seed=SEED):
    """Every factor has a main effect, and `id` a larger one."""
    rng = np.random.default_rng(seed)
    cells = itertools.product(*map(range, levels.values()), range(repeats))
    data = pd.DataFrame(cells, columns=[*levels, "y"])
    data["y"] = rng.normal(size=len(data))
    for name, count in levels.items():
        data["y"] += rng.normal(size=count)[data[name]] * (1 if name == "id" else 0.4)
        data[name] = name + data[name].astype(str)
    return data[rng.random(len(data)) < keep]


def crossed(n):
    """Each of n subjects sees about half of n items. Both have intercepts and slopes."""
    rng = np.random.default_rng(SEED)
    s, i = np.divmod(rng.permutation(n * n)[: n * n // 2], n)
    a = rng.integers(2, size=len(s))
    intercepts, slopes = (rng.normal(size=n)[s] + rng.normal(size=n)[i] for _ in range(2))
    y = intercepts + a * (0.1 + 0.3 * slopes) + rng.normal(size=len(s))
    labels = {name: np.char.add(name, codes.astype(str)) for name, codes in {"s": s, "i": i, "a": a}.items()}
    return pd.DataFrame(labels | {"y": y})


def crossed_successes(n):
    data = crossed(n)
    return data.assign(y=(data.y > 0).astype(int))


def glm(rows, predictors, *, intercept=-0.5, size=1.0, shape="normal", family="binomial", seed=SEED):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(rows, predictors)) + rng.normal(0, 0.5, (rows, 1))
    if shape == "binary":
        x[:, 1::2] = x[:, 1::2] > 1.2
    elif shape == "skewed":
        x = np.exp(0.7 * x) - 1.3
    predictor = intercept + size * x[:, :5] @ [0.8, -0.5, 0.3, 0.15, 0.08]
    if family == "negative_binomial":
        predictor += np.log(rng.gamma(2, 1 / 2, rows))
    y = rng.logistic(size=rows) < predictor if family == "binomial" else rng.poisson(np.exp(predictor))
    return pd.DataFrame(x).add_prefix("x").assign(y=y.astype(int))


def studies(n):
    rng = np.random.default_rng(SEED)
    errors, age = rng.uniform(0.08, 0.4, n), rng.normal(size=n)
    return pd.DataFrame({"d": rng.normal(0.25, np.hypot(errors, 0.15)), "se": errors, "age": age})
