import runpy
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).resolve().parents[2] / "examples"


@pytest.mark.parametrize(
    ("name", "said"),
    [
        ("match_points.py", ["27 of 27 pairs are right"]),
        ("classify.py", ["41: tank at 40", "199: lorry at 200", "stranger at 90: none of these"]),
    ],
)
def test_an_example_finds_its_truth(name, said, capsys):
    runpy.run_path(str(EXAMPLES / name))
    output = capsys.readouterr().out
    assert [words for words in said if words not in output] == []
