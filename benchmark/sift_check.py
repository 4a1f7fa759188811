#!/usr/bin/env python3
"""Compares reeltrace's detector and descriptor with OpenCV's SIFT on the same frames, under known edits.

Both keep 400 points. Repeatability is the share of the points in view that are found again within 3 pixels; matching
is the share whose nearest descriptor is such a point. It fails if either is clearly below OpenCV's under any edit.
The thesis's SIFT, on Hessian-Laplace points, is compared in the same way at its own 300 points.
"""

import argparse
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

WIDTH, HEIGHT = 640, 360
POINTS = {"default": 400, "sift+bow+swgc": 300}
# The thesis's detector finds other points than OpenCV's, and its wider patch sees more of a turned picture's rim.
LEAST_SHARE_OF_OPENCV = {"default": 0.8, "sift+bow+swgc": 0.7}
PHOTOS = Path("/usr/share/backgrounds")


@dataclass
class Features:
    positions: np.ndarray
    descriptors: np.ndarray
    seconds: float


def compressed(frame: np.ndarray) -> np.ndarray:
    return np.asarray(cv2.imdecode(cv2.imencode(".jpg", frame, [cv2.IMWRITE_JPEG_QUALITY, 15])[1], 0))


# Degrees, zoom, and what is done to the pixels.
EDITS: dict[str, tuple[float, float, Callable[[np.ndarray], np.ndarray]]] = {
    "turned 25 degrees": (25, 1, lambda frame: frame),
    "zoomed in 1.4": (0, 1.4, lambda frame: frame),
    "zoomed out 0.7": (0, 0.7, lambda frame: frame),
    "blurred": (0, 1, lambda frame: cv2.GaussianBlur(frame, (0, 0), 1.5)),
    "gamma 2": (0, 1, lambda frame: (255 * (frame / 255) ** 2).astype(np.uint8)),
    "JPEG quality 15": (0, 1, compressed),
}


def ours(program: Path, recipe: str, frames: list[np.ndarray]) -> list[Features]:
    command = [str(word) for word in (program, "points", WIDTH, HEIGHT, POINTS[recipe], recipe)]
    printed = subprocess.check_output(command, input=np.stack(frames).tobytes())
    found = []
    for text in printed.split(b"frame")[1:]:
        numbers = np.array(text.split(), np.float32)
        rows = numbers[1:].reshape(-1, 130)
        found.append(Features(rows[:, :2], rows[:, 2:], float(numbers[0])))
    return found


def opencv(recipe: str, frames: list[np.ndarray]) -> list[Features]:
    cv2.setNumThreads(1)
    sift, found = cv2.SIFT.create(POINTS[recipe], contrastThreshold=0.02), []
    for frame in frames:
        started = time.perf_counter()
        points, descriptors = sift.detectAndCompute(frame, None)
        seconds = time.perf_counter() - started
        values = np.asarray(descriptors if points else [], np.float32).reshape(-1, 128)
        if recipe == "default":
            values = np.sqrt(values / values.sum(axis=1, keepdims=True))
        found.append(Features(np.array([point.pt for point in points]).reshape(-1, 2), values, seconds))
    return found


def shares(before: list[Features], after: list[Features], matrix: np.ndarray) -> np.ndarray:
    """Repeatability and matching."""
    counts, in_view = np.zeros(2), 0
    for first, second in zip(before, after):
        expected = first.positions @ matrix[:, :2].T + matrix[:, 2]
        shown = ((expected > 0) & (expected < [WIDTH, HEIGHT])).all(axis=1)
        in_view += shown.sum()
        if shown.any() and len(second.positions):
            near = np.linalg.norm(expected[shown, None] - second.positions, axis=2) < 3
            nearest = (first.descriptors[shown] @ second.descriptors.T).argmax(axis=1)
            counts += near.any(axis=1).sum(), near[np.arange(len(near)), nearest].sum()
    return counts / in_view


def first_frames(paths: list[Path]) -> list[np.ndarray]:
    fill = f"scale={WIDTH}:{HEIGHT}:force_original_aspect_ratio=increase,crop={WIDTH}:{HEIGHT},format=gray"
    options = ["-vf", fill, "-frames:v", "1", "-f", "rawvideo", "-"]
    raw = [subprocess.check_output(["ffmpeg", "-nostdin", "-v", "error", "-i", path, *options]) for path in paths]
    return [np.frombuffer(frame, np.uint8).reshape(HEIGHT, WIDTH) for frame in raw]


def compare(program: Path, paths: list[Path], recipe: str = "default") -> bool:
    frames = first_frames(paths)
    mine, theirs = ours(program, recipe, frames), opencv(recipe, frames)
    print(f"{recipe:20}{'repeatability':>15}{'OpenCV':>8}{'matching':>11}{'OpenCV':>8}")
    is_good = True
    for name, (degrees, zoom, edit) in EDITS.items():
        matrix = cv2.getRotationMatrix2D((WIDTH / 2, HEIGHT / 2), degrees, zoom)
        edited = [edit(cv2.warpAffine(frame, matrix, (WIDTH, HEIGHT), flags=cv2.INTER_CUBIC)) for frame in frames]
        own = shares(mine, ours(program, recipe, edited), matrix)
        other = shares(theirs, opencv(recipe, edited), matrix)
        print(f"{name:20}{own[0]:15.2f}{other[0]:8.2f}{own[1]:11.2f}{other[1]:8.2f}")
        is_good &= bool((own >= LEAST_SHARE_OF_OPENCV[recipe] * other).all())
    own_ms, other_ms = (1000 * np.mean([frame.seconds for frame in side]) for side in (mine, theirs))
    print(
        f"One {WIDTH}x{HEIGHT} frame: {own_ms:.2f} ms, OpenCV {other_ms:.1f} ms: {other_ms / own_ms:.1f} times as fast"
    )
    return is_good


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", type=Path, help="the parts example")
    parser.add_argument("files", type=Path, nargs="*", default=sorted(PHOTOS.glob("*_by_*.jpg")))
    args = parser.parse_args()
    results = [compare(args.program, args.files, recipe) for recipe in POINTS]
    sys.exit(0 if all(results) else "Our SIFT is clearly worse than OpenCV's.")
