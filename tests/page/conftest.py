"""The real binary, serving the demo's archive with tokens, and Chromium."""

import re
import shutil
import subprocess
from pathlib import Path
from types import SimpleNamespace

import pytest
from playwright.sync_api import expect, sync_playwright

expect.set_options(timeout=30_000)


def pytest_addoption(parser):
    parser.addoption("--reeltrace", default="target/debug/reeltrace")


@pytest.fixture(scope="session")
def server(request, tmp_path_factory):
    binary, folder = Path(request.config.getoption("reeltrace")).resolve(), tmp_path_factory.mktemp("demo")
    subprocess.run(["scripts/demo.sh", binary, folder], check=True)
    options = "--index index --media . --grpc 127.0.0.1:0 --http 127.0.0.1:0 --read-token reader --write-token writer"
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with subprocess.Popen([binary, "serve", *options.split(), "--log-level", "error"], cwd=folder, **pipes) as process:
        try:
            grpc, http = re.findall(r"127\.0\.0\.1:\d+", process.stdout.readline() + process.stdout.readline())
            yield SimpleNamespace(binary=binary, grpc=grpc, url=f"http://{http}", uploads=folder / "uploads")
        finally:
            process.terminate()


@pytest.fixture
def page(server):
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.goto(server.url)
        yield page


@pytest.fixture
def writer(page):
    """The search section, with the token for writing given."""
    page.get_by_role("link", name="Health").click()
    page.get_by_label("Token", exact=True).fill("writer")
    page.keyboard.press("Enter")
    expect(page.get_by_text("The index runs in one process.")).to_be_visible()
    page.get_by_role("link", name="Search").click()
    return page
