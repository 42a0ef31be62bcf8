"""Example data, as pandas frames."""

from __future__ import annotations

from importlib.resources import files

import numpy as np
import pandas as pd

__all__ = ["bem", "household_chaos", "pima", "power_pose", "tooth_growth", "us_crime"]


def us_crime(*, raw: bool = False) -> pd.DataFrame:
    """Crime rates `y` of 47 US states in 1960, with their social and economic predictors.

    From Ehrlich (1973) as corrected by Vandaele (1978), in the form of ``UScrime`` in R's MASS.

    Parameters
    ----------
    raw
        By default the data are those of Table 2 in Ly and others (2020): the indicator `So` of a southern
        state is left out and every other column is logged. True gives the columns as recorded.

    Returns
    -------
    pandas.DataFrame
        A row for each state.

    Examples
    --------
    >>> import jeffreys as jf
    >>> jf.datasets.us_crime().shape, jf.datasets.us_crime(raw=True).shape
    ((47, 15), (47, 16))
    """
    data = _read("uscrime.csv")
    return data if raw else data.drop(columns="So").apply(np.log)


def tooth_growth() -> pd.DataFrame:
    """Odontoblast length `len` in 60 guinea pigs, by source `supp` and daily `dose` (mg) of vitamin C.

    From Crampton (1947), in the form of ``ToothGrowth`` in R. `supp` and `dose` are categorical.

    Returns
    -------
    pandas.DataFrame
        A row for each guinea pig.

    Examples
    --------
    >>> import jeffreys as jf
    >>> list(jf.datasets.tooth_growth())
    ['len', 'supp', 'dose']
    """
    return _read("toothgrowth.csv").astype({"supp": "category", "dose": "category"})


def pima() -> pd.DataFrame:
    """Diabetes (`type`, "Yes" or "No") and seven risk factors in 200 women of Pima heritage.

    Collected by the US National Institute of Diabetes and Digestive and Kidney Diseases and described by
    Smith and others (1988), in the form of ``Pima.tr`` in R's MASS.

    Returns
    -------
    pandas.DataFrame
        A row for each woman.

    Examples
    --------
    >>> import jeffreys as jf
    >>> jf.datasets.pima()["type"].value_counts().to_dict()
    {'No': 132, 'Yes': 68}
    """
    return _read("pima.csv")


def power_pose() -> pd.DataFrame:
    """The effect `d` of an expansive pose on felt power, and its standard error `se`, in each `study` of six.

    From Gronau and others (2017).

    Returns
    -------
    pandas.DataFrame

    Examples
    --------
    >>> import jeffreys as jf
    >>> jf.datasets.power_pose().shape
    (6, 3)
    """
    return _read("power_pose.csv")


def bem() -> pd.DataFrame:
    """The effect `d` and its standard error `se` in each `study` of nine on precognition.

    From Bem (2011), as summarised by Bem, Utts and Johnson (2011).

    Returns
    -------
    pandas.DataFrame

    Examples
    --------
    >>> import jeffreys as jf
    >>> jf.datasets.bem().shape
    (9, 3)
    """
    return _read("bem_2011.csv")


def household_chaos() -> pd.DataFrame:
    """36 correlations `r` between chaos at home and children's executive function, with standard errors `se`.

    From Andrews, Atkinson, Harris and Gonzalez (2021). `measure` says how executive function was assessed, and
    `age` is the children's mean age. `n` is the sample size that RoBMA infers from `r` and `se`.

    Returns
    -------
    pandas.DataFrame

    Examples
    --------
    >>> import jeffreys as jf
    >>> list(jf.datasets.household_chaos())
    ['r', 'se', 'measure', 'age', 'n']
    """
    data = _read("andrews_2021.csv")
    return data.assign(n=(2 - data.r**2) * (1 - data.r**2) ** 2 / (2 * data.se**2))


def _read(name: str) -> pd.DataFrame:
    with files(__name__).joinpath(name).open("rb") as file:
        return pd.read_csv(file)
