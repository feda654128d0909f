import itertools
import json

import pytest
import yaml

from markethall.dashboards.monitoring import FILES
from support.command import markethall


@pytest.mark.parametrize("name", ["health", "spend"])
def test_panels_fill_the_grid_and_have_units_and_descriptions(name):
    panels = json.loads((FILES / f"grafana/dashboards/{name}.json").read_text())["panels"]
    cells = [
        cell
        for box in (panel["gridPos"] for panel in panels)
        for cell in itertools.product(
            range(box["y"], box["y"] + box["h"]), range(box["x"], box["x"] + box["w"])
        )
    ]
    assert sorted(cells) == list(itertools.product(range(len(cells) // 24), range(24)))
    assert len({panel["id"] for panel in panels}) == len(panels)
    for panel in (panel for panel in panels if panel["type"] != "row"):
        assert panel["description"] and panel["fieldConfig"]["defaults"]["unit"]
        assert all('instance="$run"' in target["expr"] for target in panel["targets"])


def test_the_services_listen_on_loopback_and_mount_what_is_shipped():
    prometheus, grafana = yaml.safe_load((FILES / "compose.yaml").read_text())["services"].values()
    assert any(word.startswith("--web.listen-address=127.0.0.1:") for word in prometheus["command"])
    assert grafana["environment"]["GF_SERVER_HTTP_ADDR"] == "127.0.0.1"
    mounted = [
        one.split(":")[0] for one in prometheus["volumes"] + grafana["volumes"] if one.startswith("./")
    ]
    assert len(mounted) == 3 and all((FILES / folder).is_dir() for folder in mounted)


@pytest.mark.slow
def test_init_writes_the_files_and_overwrites_none(tmp_path):
    markethall("init", "--monitoring", "watch", "--deploy", "deploy", cwd=tmp_path)
    assert {path.name for path in tmp_path.iterdir()} == {"watch", "deploy"}
    assert {p.relative_to(tmp_path / "watch") for p in (tmp_path / "watch").rglob("*")} == {
        p.relative_to(FILES) for p in FILES.rglob("*")
    }
    deployed = {path.name for path in (tmp_path / "deploy").iterdir()}
    assert deployed == {".dockerignore", "Dockerfile", "compose.yaml", "raycluster.yaml"}

    (tmp_path / "watch/compose.yaml").write_text("mine")
    refused = markethall("init", "sweep.toml", "--monitoring", "watch", cwd=tmp_path, expect=2)
    assert "File exists" in refused.stderr and not (tmp_path / "sweep.toml").exists()
    assert (tmp_path / "watch/compose.yaml").read_text() == "mine"
    refused = markethall("init", "--monitoring", "a", "--deploy", "./a", cwd=tmp_path, expect=2)
    assert "different folders" in refused.stderr
