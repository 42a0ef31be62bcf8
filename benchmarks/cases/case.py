"""What timing/everything.py needs to know of a feature and of its peers.

Code may use the size `n` and the rows, which are `data` in Python and `d` in R.
"""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from math import inf
from pathlib import Path


@dataclass(frozen=True)
class Peer:
    """It runs on sizes from `least` to `most`. A slow one runs once, and that call stands for a repeat too."""

    name: str
    setup: str
    call: str
    _: KW_ONLY
    is_r: bool = True
    is_lesser: bool = False
    is_slow: bool = False
    least: float = 0
    most: float = inf


@dataclass(frozen=True)
class Case:
    """`data` makes the rows for a size. `command` is a template in n, or a function of it.

    From the size `once_from`, every program runs only once.
    """

    name: str
    data: Callable | None
    sizes: tuple[int, ...]
    call: str
    command: str | Callable = ""
    peers: tuple[Peer, ...] | list[Peer] = ()
    _: KW_ONLY
    setup: str = ""
    once_from: float = inf
    has_repeat: bool = True


def r_package(name, call, **options):
    return Peer(name, f"library({name})", call, **options)


def bayes_factor(call, **options):
    return r_package("BayesFactor", call, **options)


def base_r(name, call, is_lesser=True, **options):
    return Peer(f"R's `{name}`", "NULL", call, is_lesser=is_lesser, **options)


def pingouin(call, **options):
    return Peer("pingouin", "import numpy as np, pingouin as pg", call, is_r=False, **options)


def written_in_r(name, call, packages=(), **options):
    """One of the functions in peers.R."""
    setup = [*(f"library({each})" for each in packages), f"source('{Path(__file__).with_name('peers.R')}')"]
    return Peer(name, "; ".join(setup), call, **options)


def jags(call, **options):
    return written_in_r("JAGS, bridgesampling", call, ["rjags", "bridgesampling"], **options)


def pm_sample(call, setup="", name="`pm.sample`", **options):
    """It gives draws, but no Bayes factor."""
    imports = "import pymc as pm\ndef sample(model): pm.sample(model=model, random_seed=1, quiet=True)"
    return Peer(name, f"{imports}\n{setup}", call, is_r=False, is_lesser=True, **options)
