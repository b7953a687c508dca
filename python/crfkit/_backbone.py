"""Opening the backbone of an estimator."""

import os
import re
from typing import Any

from sklearn.base import BaseEstimator

from . import _native
from ._convert import Path


def _folder_of(backbone: Path) -> Path:
    """A local folder, or else the download of a model named like ``facebook/dinov2-small``."""
    if not isinstance(backbone, str) or not re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", backbone):
        return backbone
    # A mistyped path under an existing folder must not be looked up on the hub.
    if os.path.isdir(os.path.dirname(backbone)):
        return backbone
    try:
        from huggingface_hub import snapshot_download
    except ImportError as error:
        raise ImportError(
            f"fetching {backbone} needs `pip install 'crfkit[hub]'`; or pass a folder"
        ) from error
    return str(snapshot_download(backbone, allow_patterns=["config.json", "model.safetensors"]))


class WithBackbone(BaseEstimator):
    """Opens its backbone once, and pickles without it."""

    backbone: Path | None

    def _open_backbone(self) -> _native.Backbone | None:
        if self.backbone is None:
            return None
        opened: tuple[Path, _native.Backbone] | None = getattr(self, "_opened", None)
        if opened is None or opened[0] != self.backbone:
            opened = self._opened = (self.backbone, _native.Backbone(_folder_of(self.backbone)))
        return opened[1]

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in super().__getstate__().items() if name != "_opened"}
