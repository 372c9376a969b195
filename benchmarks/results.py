# SPDX-License-Identifier: LGPL-2.1-or-later
"""Keeps what was measured, and writes it out at once, so that a run cut short loses nothing."""

import csv
import re
import statistics
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from .process import Usage

MB = 1e6


@dataclass(frozen=True)
class Result:
    """The runs of one command."""

    tool: str
    case: str
    runs: Sequence[Usage]
    output_bytes: int

    @property
    def times(self) -> list[float]:
        return [run.seconds for run in self.runs]

    @property
    def seconds(self) -> float:
        return statistics.median(self.times)

    @property
    def worst(self) -> float:
        return max(self.times)

    @property
    def cpu_seconds(self) -> float:
        return statistics.median(run.cpu_seconds for run in self.runs)

    @property
    def peak_bytes(self) -> int:
        return max(run.peak_bytes for run in self.runs)

    def row(self) -> list[str]:
        deviation = f"{statistics.stdev(self.times):.4f}" if len(self.runs) > 1 else ""
        times = [f"{value:.4f}" for value in (self.seconds, statistics.mean(self.times), self.worst)]
        sizes = [f"{value / MB:.2f}" if value else "" for value in (self.peak_bytes, self.output_bytes)]
        return [
            self.case,
            self.tool,
            str(len(self.runs)),
            *times,
            deviation,
            f"{self.cpu_seconds:.3f}",
            *sizes,
        ]


RESULT_HEADER = [
    "Case",
    "Tool",
    "Runs",
    "Median s",
    "Mean s",
    "Worst s",
    "Deviation s",
    "CPU s",
    "Peak MB",
    "Output MB",
]


@dataclass
class Section:
    name: str
    results: list[Result] = field(default_factory=list)
    verdicts: list[list[str]] = field(default_factory=list)
    blocks: list[str] = field(default_factory=list)


def printable(text: str) -> str:
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)


def markdown(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>|&])", r"\\\1", printable(text))


def markdown_table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join("| " + " | ".join(map(markdown, line)) + " |" for line in lines)


def say(text: str) -> None:
    print(printable(text), flush=True)


class Results:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.sections: list[Section] = []
        self.append(
            "results.csv",
            ["study", "case", "tool", "run", "seconds", "cpu_seconds", "peak_bytes", "output_bytes"],
        )
        self.append("targets.csv", ["study", "verdict", "target", "measured", "wanted"])

    @property
    def section(self) -> Section:
        return self.sections[-1]

    def append(self, name: str, row: Sequence[object]) -> None:
        with open(self.folder / name, "a", newline="") as file:
            csv.writer(file).writerow(row)

    def begin(self, name: str) -> None:
        say(f"== {name}")
        self.sections.append(Section(name))

    def add(self, result: Result) -> None:
        for number, run in enumerate(result.runs, 1):
            figures = [f"{run.seconds:.6f}", f"{run.cpu_seconds:.6f}", run.peak_bytes, result.output_bytes]
            self.append("results.csv", [self.section.name, result.case, result.tool, number, *figures])
        size = f"{result.output_bytes / MB:9.2f} MB" if result.output_bytes else ""
        say(f"   {result.case:48} {result.tool:20} {result.seconds:9.4f} s {size}")
        self.show(result)

    def show(self, result: Result) -> None:
        """Lists a result in this study, which may have been measured for an earlier one."""
        if result not in self.section.results:
            self.section.results.append(result)
            self.write_report()

    def note(self, text: str) -> None:
        say(f"   {text}")
        self.section.blocks.append(markdown(text))
        self.write_report()

    def table(self, header: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
        widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
        for row in (header, *rows):
            say(
                "   "
                + "  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip()
            )
        self.section.blocks.append(markdown_table(header, rows))
        self.write_report()

    def figure(self, name: str) -> Path:
        """Where to save a plot, which the report then shows."""
        self.section.blocks.append(f"![{name}]({name}.png)")
        self.write_report()
        return self.folder / f"{name}.png"

    def at_least(self, target: str, value: float, wanted: float, style: str = "{:.2f}x") -> None:
        self.verdict(target, value >= wanted, style.format(value), "at least " + style.format(wanted))

    def at_most(self, target: str, value: float, wanted: float, style: str = "{:.2f}x") -> None:
        self.verdict(target, value <= wanted, style.format(value), "at most " + style.format(wanted))

    def verdict(self, target: str, met: bool, measured: str, wanted: str) -> None:
        row = ["met" if met else "MISSED", target, measured, wanted]
        say(f"{row[0]:6} {target}: {measured}, wanted {wanted}")
        self.section.verdicts.append(row)
        self.append("targets.csv", [self.section.name, *row])
        self.write_report()

    def write_report(self) -> None:
        blocks = ["# sqfsd benchmarks"]
        for section in self.sections:
            blocks.append(f"## {section.name}")
            if section.verdicts:
                blocks.append(markdown_table(["Verdict", "Target", "Measured", "Wanted"], section.verdicts))
            blocks += section.blocks
            if section.results:
                blocks.append(markdown_table(RESULT_HEADER, [result.row() for result in section.results]))
        (self.folder / "report.md").write_text("\n\n".join(blocks) + "\n", encoding="utf-8")
