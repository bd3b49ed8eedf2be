"""The many forms in which users hold one and the same matrix."""

import pickle
from contextlib import contextmanager

import numpy as np
import pandas as pd
import polars as pl
from scipy import sparse


def frozen(X):
    X = X.copy()
    X.flags.writeable = False
    return X


def untidy_csr(X):
    """Unsorted 64-bit indices, each value split in two, and a stored zero in every row."""
    n, d = X.shape
    columns = np.tile(np.r_[np.arange(d)[::-1], np.arange(d), 0], n)
    data = np.c_[X[:, ::-1] - 1, np.ones((n, d)), np.zeros(n)].ravel()
    A = sparse.csr_matrix((frozen(data), columns, np.arange(n + 1) * (2 * d + 1)), shape=X.shape)
    A.indices, A.indptr = frozen(A.indices.astype(np.int64)), frozen(A.indptr.astype(np.int64))
    return A


def names_for(X):
    return [f"gene{j}" for j in range(X.shape[1])]


DENSE = {
    "read-only": frozen,
    "fortran": np.asfortranarray,
    "strided": lambda X: np.repeat(X, 2, axis=1)[:, ::2],
    "integer": lambda X: X.astype(np.int8),
    "float32": lambda X: X.astype(np.float32),
    "list": lambda X: X.tolist(),
    "pandas": lambda X: pd.DataFrame(X, columns=names_for(X)),
    "nullable": lambda X: pd.DataFrame(X, columns=names_for(X)).convert_dtypes(),
    "polars": lambda X: pl.DataFrame(X, schema=names_for(X), orient="row"),
    "memory-mapped": None,
}
FORMS = DENSE | {
    "boolean": lambda X: X.astype(bool),
    "csr": sparse.csr_array,
    "csc": sparse.csc_matrix,
    "coo": lambda X: sparse.coo_array(X.astype(bool)),
    "lil": sparse.lil_matrix,
    "untidy": untidy_csr,
}


def snapshot(X):
    return X.to_json() if isinstance(X, pd.DataFrame) else pickle.dumps(X)  # pandas adds caches


@contextmanager
def held_as(form, X, folder):
    """X in one of FORMS, which must be unchanged when the block ends."""
    np.save(path := folder / f"{len(list(folder.iterdir()))}.npy", X)
    given = FORMS[form](X) if FORMS[form] else np.load(path, mmap_mode="r")
    before = snapshot(given)
    yield given
    assert snapshot(given) == before
