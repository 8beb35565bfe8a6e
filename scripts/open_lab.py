"""Open a clone's own lessons in JupyterLab: `python -m scripts.open_lab [JUPYTER OPTION ...]`.

JupyterLab serves the whole clone, so that the lessons' links reach docs/.
"""

import sys
from pathlib import Path, PurePosixPath
from typing import Any

from jupyter_server.services.contents.largefilemanager import AsyncLargeFileManager
from jupyterlab.labapp import LabApp

from workbench.cli import manual
from workbench.cli.lab import FIRST_LESSON

ROOT = Path(__file__).resolve().parent.parent


def _is_page(model: dict[str, Any], path: str) -> bool:
    return PurePosixPath(path).match("docs/*.md") and model.get("format") == "text"


class Contents(AsyncLargeFileManager):
    """Shows the manual with the anchors that its links need, and saves it without them."""

    async def get(self, path: str, *args: Any, **options: Any) -> Any:
        model = await super().get(path, *args, **options)  # type: ignore[no-untyped-call]
        if _is_page(model, path):
            model["content"] = manual.with_anchors(model["content"])
        return model

    async def save(self, model: Any, path: str = "") -> Any:
        if _is_page(model, path):
            model["content"] = manual.without_anchors(model["content"])
        return await super().save(model, path)  # type: ignore[no-untyped-call]


if __name__ == "__main__":
    options = [
        str(ROOT / "notebooks" / FIRST_LESSON),
        f"--ServerApp.root_dir={ROOT}",
        "--ServerApp.contents_manager_class=scripts.open_lab.Contents",
        "--ContentsManager.preferred_dir=notebooks",
    ]
    manual.open_pages_rendered()
    LabApp.launch_instance([*options, *sys.argv[1:]])  # type: ignore[no-untyped-call]
