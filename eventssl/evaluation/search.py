"""Exact cosine search and k-means, with faiss.

On macOS, faiss and torch bring OpenMP runtimes that crash in one process, so there this file runs as a script in a
subprocess. It must therefore import neither torch nor the rest of the package.
"""

import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from numpy import ndarray

USE_SUBPROCESS = sys.platform == "darwin"
_MAX_BLOCK_ELEMENTS = 1 << 25  # The bank is normalised in blocks, so that it is never copied whole.


def find_nearest_neighbours(bank: ndarray, queries: ndarray, k: int) -> tuple[ndarray, ndarray]:
    """Find the `k` rows of `bank` [N, D] that are most similar to each of `queries` [Q, D].

    Returns:
        The cosine similarities and the indices into `bank`, both [Q, min(k, N)], nearest first.
    """
    return _run_faiss_job(_search_neighbours_in_blocks, bank, queries, min(k, len(bank)))


def find_neighbours_excluding_self(features: ndarray, query_indices: ndarray, k: int) -> tuple[ndarray, ndarray]:
    """Like `find_nearest_neighbours` for `features[query_indices]` in `features`, but no row is its own neighbour."""
    similarities, indices = find_nearest_neighbours(features, features[query_indices], k + 1)
    kept_columns = np.argsort(indices == query_indices[:, None], 1, kind="stable")[:, :-1]
    return np.take_along_axis(similarities, kept_columns, 1), np.take_along_axis(indices, kept_columns, 1)


def cluster_with_kmeans(features: ndarray, cluster_count: int, seed: int) -> tuple[ndarray, ndarray]:
    """Run spherical k-means on `features` [N, D], with at most `cluster_count` clusters.

    Returns:
        Each row's cluster index, and its cosine similarity to that cluster's centroid, both [N].
    """
    return _run_faiss_job(_fit_kmeans, features, min(cluster_count, len(features)), seed)


def _normalize_rows_to_unit_length(vectors: ndarray) -> ndarray:
    import faiss

    vectors = np.array(vectors, np.float32, order="C")
    faiss.normalize_L2(vectors)
    return vectors


def _search_neighbours_in_blocks(bank: ndarray, queries: ndarray, k: int) -> tuple[ndarray, ndarray]:
    import faiss

    queries = _normalize_rows_to_unit_length(queries)
    heap = faiss.ResultHeap(len(queries), int(k), keep_max=True)
    block_size = max(k, _MAX_BLOCK_ELEMENTS // bank.shape[1])
    for start in range(0, len(bank), block_size):
        block = _normalize_rows_to_unit_length(bank[start : start + block_size])
        similarities, indices = faiss.knn(queries, block, int(min(k, len(block))), faiss.METRIC_INNER_PRODUCT)
        heap.add_result(similarities, indices + start)
    heap.finalize()
    return heap.D, heap.I


def _fit_kmeans(features: ndarray, cluster_count: int, seed: int) -> tuple[ndarray, ndarray]:
    import faiss

    features = _normalize_rows_to_unit_length(features)
    kmeans = faiss.Kmeans(
        features.shape[1],
        int(cluster_count),
        niter=15,
        spherical=True,
        seed=int(seed) % (1 << 31),
        min_points_per_centroid=1,
    )
    kmeans.train(features)
    similarities, clusters = kmeans.assign(features)
    return clusters, similarities


def _run_faiss_job(job: Callable[..., tuple[ndarray, ndarray]], *arguments: ndarray | int) -> tuple[ndarray, ndarray]:
    """Call `job(*arguments)`, in a subprocess if `USE_SUBPROCESS` is set."""
    if not all(np.isfinite(np.sum(argument)) for argument in arguments):
        raise FloatingPointError("the features are not finite")  # faiss would return the index -1.
    if not USE_SUBPROCESS:
        return job(*arguments)
    with TemporaryDirectory() as directory:
        argument_paths = [Path(directory, f"{index}.npy") for index in range(len(arguments))]
        for path, argument in zip(argument_paths, arguments, strict=True):
            np.save(path, argument)
        output_path = Path(directory, "outputs.npz")
        subprocess.run([sys.executable, "-P", __file__, job.__name__, output_path, *argument_paths], check=True)
        with np.load(output_path) as outputs:
            return outputs["arr_0"], outputs["arr_1"]


if __name__ == "__main__":
    job_name, output_file, *argument_files = sys.argv[1:]
    np.savez(output_file, *globals()[job_name](*(np.load(file, mmap_mode="r")[()] for file in argument_files)))
