#!/usr/bin/env python3
"""Compares reeltrace's optical flow with OpenCV's, and its k-means and product quantizer with FAISS's.

It fails if one of our errors is clearly above theirs.
"""

import argparse
import subprocess
import sys
from pathlib import Path

import cv2
import faiss
import numpy as np

import sift_check
from sift_check import HEIGHT, WIDTH

# Degrees, zoom, and shift in pixels.
MOTIONS = [(0, 1.0, (1.3, -0.6)), (0, 1.0, (-7.0, 4.0)), (1.0, 1.0, (0, 0)), (0, 1.02, (2.0, 0))]
RIM = 24
# The second is beyond what the kd-tree searches exactly.
WORD_COUNTS = [64, 2000]


def run(program: Path, words: list[object], data: np.ndarray) -> np.ndarray:
    return np.array(subprocess.check_output([program, *map(str, words)], input=data.tobytes()).split(), np.float32)


def flow_errors(program: Path, frames: list[np.ndarray]) -> list[float]:
    """Ours and OpenCV's: the mean distance from the true flow in pixels, where the picture is not flat."""
    grid = np.stack(np.meshgrid(np.arange(WIDTH), np.arange(HEIGHT)), axis=2).astype(np.float32)
    errors = []
    for number, frame in enumerate(frames):
        degrees, zoom, shift = MOTIONS[number % len(MOTIONS)]
        matrix = cv2.getRotationMatrix2D((WIDTH / 2, HEIGHT / 2), degrees, zoom)
        matrix[:, 2] = matrix[:, 2] + np.array(shift)
        moved = cv2.warpAffine(frame, matrix, (WIDTH, HEIGHT), flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REFLECT)
        true = grid @ matrix[:, :2].T + matrix[:, 2] - grid
        ours = run(program, ["flow", WIDTH, HEIGHT], np.stack([frame, moved])).reshape(grid.shape)
        theirs = cv2.calcOpticalFlowFarneback(frame, moved, np.zeros_like(grid), 0.5**0.5, 8, 11, 2, 5, 1.3, 0)
        corners = cv2.cornerMinEigenVal(frame, 3)
        is_textured = (corners > 0.001 * corners.max())[RIM:-RIM, RIM:-RIM]
        apart = [np.linalg.norm(flow - true, axis=2)[RIM:-RIM, RIM:-RIM] for flow in (ours, theirs)]
        errors.append([it[is_textured].mean() for it in apart])
    return list(np.mean(errors, axis=0))


def quantizer_errors(program: Path, descriptors: np.ndarray, words: int) -> tuple[list[float], list[float]]:
    """Ours and FAISS's mean squared errors: of the words, and of the product codes of our words' residuals."""
    centres, rebuilt = run(program, ["quantize", words], descriptors).reshape(-1, 2, 128).transpose(1, 0, 2)
    vectors = descriptors.astype(np.float32)
    kmeans = faiss.Kmeans(128, words, niter=15, min_points_per_centroid=1, max_points_per_centroid=10**6)
    kmeans.train(vectors)
    their_centres = np.asarray(kmeans.centroids)[kmeans.assign(vectors)[1]]
    product, residuals = faiss.IndexPQ(128, 8, 8), np.ascontiguousarray(vectors - centres)
    product.train(residuals)
    theirs = centres + product.sa_decode(product.sa_encode(residuals))

    def errors(*guesses: np.ndarray) -> list[float]:
        return [float(((guess - vectors) ** 2).sum(axis=1).mean()) for guess in guesses]

    return errors(centres, their_centres), errors(rebuilt, theirs)


def compare(program: Path, paths: list[Path]) -> bool:
    faiss.omp_set_num_threads(1)
    frames = sift_check.first_frames(paths)
    # The limit is how many times their error ours may be.
    rows = [("optical flow, pixels", flow_errors(program, frames), 1.25)]
    views = [view for frame in frames for view in (frame, frame[::-1], 255 - frame, 255 - frame[::-1])]
    found = sift_check.ours(program, "sift+bow+swgc", views)
    descriptors = np.unique(np.concatenate([frame.descriptors for frame in found]).astype(np.uint8), axis=0)
    for words in WORD_COUNTS:
        words = min(words, len(descriptors) // 8)
        of_words, of_codes = quantizer_errors(program, descriptors, words)
        rows += [(f"k-means, {words} words", of_words, 1.05), ("  with product codes", of_codes, 1.05)]
    print(f"{'mean error':24}{'ours':>10}{'theirs':>10}")
    for name, (ours, theirs), _ in rows:
        print(f"{name:24}{ours:10.5g}{theirs:10.5g}")
    return all(ours <= limit * theirs for _, (ours, theirs), limit in rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", type=Path, help="the parts example")
    parser.add_argument("files", type=Path, nargs="*", default=sorted(sift_check.PHOTOS.glob("*_by_*.jpg")))
    args = parser.parse_args()
    sys.exit(0 if compare(args.program, args.files) else "One of our parts is clearly worse than the other's.")
