"""The tutorials and their sample data: copying them to where they can be edited, and opening them."""

from __future__ import annotations

import shutil
from collections.abc import Sequence
from pathlib import Path

from .saving import replacing

FOLDERS = ("notebooks", "data")
FIRST_PAGE = "notebooks/00-index.ipynb"


def source() -> Path:
    """A wheel installs them beside the package; a clone has them at its top."""
    top = Path(__file__).resolve().parent.parent
    return top / "wlmkit_course" if (top / "wlmkit_course").is_dir() else top


def copy_to(folder: Path) -> tuple[int, int]:
    """How many files were copied, and how many were there already. None is ever overwritten."""
    top, copied, kept = source(), 0, 0
    for path in sorted(path for name in FOLDERS for path in (top / name).rglob("*") if path.is_file()):
        relative = path.relative_to(top)
        if any(part.startswith((".", "__")) for part in relative.parts):
            continue
        target = folder / relative
        if target.exists() or target.is_symlink():
            kept += 1
            continue
        target.parent.mkdir(parents=True, exist_ok=True)
        with replacing(target) as scratch:
            shutil.copyfile(path, scratch)  # without its permissions, which may be read-only
        copied += 1
    return copied, kept


def open_lab(folder: Path, options: Sequence[str] = ()) -> int:
    """JupyterLab with its own defaults, which are loopback only and a token."""
    from jupyterlab.labapp import LabApp

    start = [f"--ServerApp.root_dir={folder.resolve()}", f"--LabApp.default_url=/lab/tree/{FIRST_PAGE}"]
    LabApp.launch_instance([*start, *options])
    return 0
