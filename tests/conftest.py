from pathlib import Path

import matplotlib
import pytest

import minrisk as mr

matplotlib.use("agg")


@pytest.fixture(scope="session")
def penguins_file():
    return Path(__file__).parent.parent / "examples" / "penguins.csv"


@pytest.fixture(scope="session")
def penguins(penguins_file):
    table = mr.read_table(penguins_file)
    return table.drop("species"), table["species"]
