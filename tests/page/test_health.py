import subprocess

import pytest
from playwright.sync_api import expect

ETCD = "http://127.0.8.1:17470"


@pytest.fixture
def cluster(server, tmp_path):
    def role(host, *words):
        addresses = f"--etcd {ETCD} --grpc 127.0.8.{host}:17470 --http 127.0.8.{host}:17471"
        return [server.binary, *words, *addresses.split()]

    etcd = f"etcd --listen-client-urls {ETCD} --advertise-client-urls {ETCD} --listen-peer-urls http://127.0.8.1:17471"
    commands = [etcd.split(), role(2, "coordinator", "--replicas", "1"), role(3, "shard-node", "--data", "shard")]
    processes = [subprocess.Popen(command, cwd=tmp_path) for command in commands]
    url = "http://127.0.8.2:17471/"
    try:
        subprocess.check_output(["curl", "-sf", "--retry-connrefused", "--retry", "6", url])
        yield url, processes[-1]
    finally:
        for process in processes:
            process.kill()
            process.wait()


def test_a_lost_shard_node_shows(page, cluster):
    url, shard_node = cluster
    page.goto(f"{url}#health")
    expect(page.get_by_role("list", name="Nodes")).to_contain_text("256 of 256 partitions")
    shard_node.kill()
    expect(page.get_by_text("256 partitions are out of reach")).to_be_visible()
