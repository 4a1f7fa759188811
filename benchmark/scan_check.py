#!/usr/bin/env python3
"""Times the scan of lists beside FAISS's IndexBinaryIVF, on the same simulated codes, lists and radius."""

import subprocess
import sys
import timeit
from pathlib import Path

import faiss
import numpy as np

# A list is as long as in an archive of 100 hours, and a query has about as many probes for each as a window does.
LISTS, LENGTH, QUERIES, RADIUS = 8192, 1650, 16384, 20


def compare(program: Path) -> None:
    rng = np.random.default_rng(1)
    codes, queries = (rng.integers(0, 256, (count, 8), np.uint8) for count in (LISTS * LENGTH, QUERIES))
    lists = np.sort(rng.integers(0, LISTS, QUERIES))

    faiss.omp_set_num_threads(1)
    index = faiss.IndexBinaryIVF(faiss.IndexBinaryFlat(64), 64, LISTS)
    index.is_trained = True
    ids = np.arange(LENGTH)
    for number, own in enumerate(codes.reshape(LISTS, -1)):
        index.invlists.add_entries(number, LENGTH, faiss.swig_ptr(ids), faiss.swig_ptr(own))

    def search() -> int:
        # FAISS leaves the radius itself out.
        return len(index.range_search_preassigned(queries, RADIUS + 1, lists[:, None], None)[1])

    theirs = min(timeit.repeat(search, number=1, repeat=5))
    numbers = codes.tobytes() + np.stack([lists.astype("<u8"), queries.view("<u8")[:, 0]], axis=1).tobytes()
    printed = subprocess.check_output([program, str(LISTS), str(LENGTH), str(RADIUS)], input=numbers).decode()
    print(f"Scanning a code, FAISS: {1e9 * theirs / (QUERIES * LENGTH):.2f} ns")
    for name, found, seconds in map(str.split, dict.fromkeys(printed.splitlines())):
        assert int(found) == search(), "the two found other matches"
        print(
            f"  {name}: {1e9 * float(seconds) / (QUERIES * LENGTH):.2f} ns, {theirs / float(seconds):.1f} times as fast"
        )


if __name__ == "__main__":
    compare(Path(sys.argv[1]))
