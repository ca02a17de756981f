"""Exact inner-product search."""

import sys

import numpy as np

from karl.arrays import Floats, Ints

_TORCH_QUERIES = 1024


def nearest(queries: Floats, keys: Floats, count: int) -> tuple[Floats, Ints]:
    """For each query, the greatest inner products with `keys` and their rows, best first."""
    count = min(count, len(keys))
    # On macOS, torch and FAISS each bundle libomp, and a process that loads both crashes.
    search = _with_torch if sys.platform == "darwin" else _with_faiss
    return search(queries, keys, count)


def _with_faiss(queries: Floats, keys: Floats, count: int) -> tuple[Floats, Ints]:
    import faiss

    # Its default keeps hundreds of queries from BLAS, which is several times faster for them.
    faiss.cvar.distance_compute_blas_threshold = 8 * queries.shape[1]
    return faiss.knn(queries, keys, count, faiss.METRIC_INNER_PRODUCT)


def _with_torch(queries: Floats, keys: Floats, count: int) -> tuple[Floats, Ints]:
    import torch

    columns = torch.from_numpy(keys).T
    best = [
        (part @ columns).topk(count) for part in torch.from_numpy(queries).split(_TORCH_QUERIES)
    ]
    products, rows = zip(*best, strict=True)
    return np.concatenate(products), np.concatenate(rows)
