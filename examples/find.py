"""Searches over gRPC. usage: find.py FILE [HOST:PORT], with the generated modules on PYTHONPATH."""

import os
import sys
from collections.abc import Iterator
from pathlib import Path

import grpc
from reeltrace.v1.coordinator_pb2_grpc import CoordinatorStub
from reeltrace.v1.worker_pb2 import IngestRequest


def upload(path: Path) -> Iterator[IngestRequest]:
    yield IngestRequest(start={"add": {"id": path.name}, "source": {"bytes": path.stat().st_size}})
    with path.open("rb") as file:
        while chunk := file.read(1 << 20):
            yield IngestRequest(chunk=chunk)


with grpc.insecure_channel(sys.argv[2] if len(sys.argv) > 2 else "127.0.0.1:7470") as channel:
    token = [("authorization", f"Bearer {os.environ.get('REELTRACE_TOKEN', '')}")]
    for event in CoordinatorStub(channel).FindVideo(upload(Path(sys.argv[1])), metadata=token):
        for copy in event.answer.findings:
            print(f"{copy.query.start:.1f} s is {copy.video_id} at {copy.reference.start:.1f} s")
