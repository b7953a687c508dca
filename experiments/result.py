"""A table with a plot."""

import io
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure


@dataclass
class Result:
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    draw: Callable[[Figure], None]

    def markdown(self) -> str:
        lines = [self.header, ["---"] * len(self.header), *self.rows]
        return f"{self.title}\n\n" + "".join(f"| {' | '.join(line)} |\n" for line in lines)

    def write(self, stem: Path) -> list[Path]:
        figure, picture = Figure(figsize=(10, 4.5), layout="constrained"), io.BytesIO()
        self.draw(figure)
        figure.savefig(picture, format="png", dpi=120)
        stem.parent.mkdir(parents=True, exist_ok=True)
        files = {
            stem.with_suffix(".md"): self.markdown().encode(),
            stem.with_suffix(".png"): picture.getvalue(),
        }
        for path, content in files.items():
            partial = path.with_name(f".{path.name}.partial")
            partial.write_bytes(content)
            partial.replace(path)
        return list(files)


def bars(axes: Any, groups: Sequence[str], series: dict[str, Sequence[float]], label: str) -> None:
    """Horizontal bars, with one from each series in each group."""
    height = 0.8 / len(series)
    for index, (name, values) in enumerate(series.items()):
        axes.barh(np.arange(len(groups)) + (index + 0.5) * height - 0.4, values, height, label=name)
    axes.set_yticks(range(len(groups)), groups)
    axes.set_xlabel(label)
    axes.invert_yaxis()
    if len(series) > 1:
        axes.legend()
