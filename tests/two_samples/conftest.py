import numpy as np
import pytest


@pytest.fixture(scope="session")
def maize():
    """The heights of Darwin's (1876) crossed and self-fertilised plants, in inches."""
    crossed = [188, 96, 168, 176, 153, 172, 177, 163, 146, 173, 186, 168, 177, 184, 96]
    selfed = [139, 163, 160, 160, 147, 149, 149, 122, 132, 144, 130, 144, 102, 124, 144]
    return np.array(crossed) / 8, np.array(selfed) / 8
