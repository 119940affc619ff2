"""Calls a user's `reference(matrix, x)`, in a process of its own: python THIS SCRIPT FOLDER"""

import runpy
import sys
from pathlib import Path

import numpy as np
from scipy import sparse


def main(script: str, folder: Path) -> None:
    reference = runpy.run_path(script)["reference"]
    try:
        y = reference(sparse.load_npz(folder / "matrix.npz"), np.load(folder / "x.npy"))
    except NotImplementedError as reason:
        (folder / "reason").write_text(str(reason) or "its reference declines the matrix")
        return
    if y is not None:
        np.save(folder / "y.npy", np.asarray(y).astype(np.float64, casting="same_kind").ravel())


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
