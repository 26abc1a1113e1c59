"""Runs a Ray cluster on loopback until its input closes, and prints its address."""

import sys
import tempfile

import ray
from ray._private.node import Node

# Even with the dashboard and the usage statistics off, Ray's API server asks cloud metadata addresses where it runs.
Node.start_api_server = lambda *arguments, **keywords: None

with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
    options = {"num_cpus": 2, "num_gpus": 0, "object_store_memory": 10**8, "_node_ip_address": "127.0.0.1"}
    print(ray.init("local", include_dashboard=False, _temp_dir=folder, **options).address_info["address"], flush=True)
    sys.stdin.read()
    ray.shutdown()
