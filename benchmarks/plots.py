# SPDX-License-Identifier: LGPL-2.1-or-later
"""The shapes of plot that the studies use."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from matplotlib.figure import Figure

Series = Mapping[str, Sequence[tuple[float, float]]]


def bars(path: Path, groups: Mapping[str, Mapping[str, float]], label: str) -> None:
    """A group of bars for each case, and a colour for each tool."""
    tools = list(dict.fromkeys(tool for group in groups.values() for tool in group))
    figure = Figure(figsize=(8, 1.5 + 0.24 * len(groups) * max(len(tools), 1)), layout="constrained")
    axes = figure.subplots()
    height = 0.85 / max(len(tools), 1)
    for index, tool in enumerate(tools):
        rows = [(row, group[tool]) for row, group in enumerate(groups.values()) if tool in group]
        places = [row + (index - (len(tools) - 1) / 2) * height for row, _ in rows]
        drawn = axes.barh(places, [value for _, value in rows], height, label=tool)
        axes.bar_label(drawn, fmt="%.3g", padding=2, fontsize=8)
    axes.set_yticks(range(len(groups)), list(groups))
    axes.invert_yaxis()
    axes.set_xlabel(label)
    axes.margins(x=0.1)
    if len(tools) > 1:
        axes.legend()
    figure.savefig(path)


def curves(path: Path, series: Series, labels: tuple[str, str], joined: bool) -> None:
    """The horizontal axis is logarithmic."""
    figure = Figure(figsize=(8, 5), layout="constrained")
    axes = figure.subplots()
    for name, points in series.items():
        axes.plot([x for x, _ in points], [y for _, y in points], "o-" if joined else "o", label=name)
    axes.set_xscale("log", base=2 if joined else 10)
    axes.set(xlabel=labels[0], ylabel=labels[1])
    axes.grid(alpha=0.3)
    axes.legend(fontsize=8)
    figure.savefig(path)
