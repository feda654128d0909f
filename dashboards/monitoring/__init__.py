"""The Prometheus and Grafana files that watch a run."""

from pathlib import Path

FILES = Path(__file__).with_name("data")
