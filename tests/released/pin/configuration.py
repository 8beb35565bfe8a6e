"""The settings, and what pyproject.toml offers."""

import tomllib

import workbench as wb
from tests.released.releases import ROOT

SETTINGS = {
    "mode": [wb.PYNATIVE_MODE, wb.GRAPH_MODE],
    "enable_graph_kernel": [False, True],
    "device_target": ["CPU", "GPU", "Ascend"],
    "rounding": ["operator", "kernel", "primitive"],
    "allow_simulator": [True, False],
}


def files():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    return {
        "settings.json": {
            key: {"default": wb.get_context(key), "values": values}
            for key, values in SETTINGS.items()
        },
        "project.json": {key: list(project[key]) for key in ("optional-dependencies", "scripts")},
    }
