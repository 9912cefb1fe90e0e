from pathlib import Path

import numpy as np


def test_fit_computes_in_the_type_that_is_asked_for(cli):
    Path("tenths.csv").write_text("x,label\n0.1,a\n0.7,b\n")
    line = "fit tenths.csv --method batch-perceptron --steps 1"
    assert cli.json(line)["weights"] == [0.7 - 0.1]
    assert cli.json(f"{line} --dtype float32")["weights"] == [
        float(np.float32(0.7) - np.float32(0.1))
    ]
