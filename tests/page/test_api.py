import json
import os
import subprocess
import sys
from pathlib import Path
from urllib.request import urlopen

from openapi_spec_validator import OpenAPIV31SpecValidator


def test_the_openapi_document_is_valid(server):
    OpenAPIV31SpecValidator(json.load(urlopen(f"{server.url}/openapi.json"))).validate()


def test_the_examples_find_a_copy(server, tmp_path):
    query = server.uploads / "reaction.mp4"
    env = {**os.environ, "REELTRACE_TOKEN": "reader", "PYTHONPATH": str(tmp_path)}
    answer = json.loads(subprocess.check_output(["examples/find.sh", query, server.url], env=env))
    assert [Path(it["video_id"]).name for it in answer["findings"]] == ["mountains.mp4"]
    outputs = [f"--python_out={tmp_path}", f"--grpc_python_out={tmp_path}"]
    subprocess.check_call(
        [sys.executable, "-m", "grpc_tools.protoc", "-Iproto", *outputs, *Path("proto").rglob("*.proto")]
    )
    assert b"mountains.mp4 at 11.0 s" in subprocess.check_output(
        [sys.executable, "examples/find.py", query, server.grpc], env=env
    )
