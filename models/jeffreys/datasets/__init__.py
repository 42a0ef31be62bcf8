"""Example data, as pandas frames."""

from __future__ import annotations

from importlib.resources import files

import numpy as np
import pandas as pd

__all__ = ["pima", "tooth_growth", "us_crime"]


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


def _read(name: str) -> pd.DataFrame:
    with files(__name__).joinpath(name).open("rb") as file:
        return pd.read_csv(file)
