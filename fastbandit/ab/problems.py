"""What the checks found, in sentences."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from fastbandit.ab.wording import counted, share

if TYPE_CHECKING:
    from collections.abc import Iterator

    from fastbandit.ab.analysis import Analysis


@dataclass(frozen=True)
class Problem:
    """`kind` is "sample ratio", "several arms", "clipping" or "guardrail"."""

    kind: str
    text: str
    withholds: bool  # It is True if this problem is holding back a decision.

    def __str__(self) -> str:
        return self.text


def _sample_ratio(analysis: Analysis) -> Iterator[str]:
    if analysis.decisions.mismatch is None:
        return
    arm, other, period = analysis.decisions.mismatch
    pair, labels = [arm, other], analysis.test.arms
    counts = analysis.cells.enrolled[: period + 1, pair]
    planned = analysis.decisions.shares[: period + 1, pair]
    expected = counts.sum(axis=1) @ (planned / planned.sum(axis=1, keepdims=True).clip(1e-300))
    first, second = counts.sum(axis=0)
    when = ""
    if analysis.clock is not None:
        when = f"by {analysis.clock.time_text(min(analysis.cells.ends[period], analysis.now))}, "
    yield (
        f"The sample ratio is wrong: {when}arm {labels[arm]!r} had {counted(first)} and "
        f"arm {labels[other]!r} had {second:,}, where {expected[0]:,.0f} and {expected[1]:,.0f} "
        "were planned. Look for lost rows, or give shares= if the split was meant."
    )


def _several_arms(analysis: Analysis) -> Iterator[str]:
    if n := analysis.decisions.n_mixed:
        text = f"{counted(n)} saw several arms. Each counts in its first arm"
        torn = analysis.cells.torn.any()
        text += ", or in none if it was first seen in two at once." if torn else "."
        if "several arms" in analysis.decisions.withheld:
            text += " They are enough to reverse the result: mend the assignment."
        yield text


def _clipping(analysis: Analysis) -> Iterator[str]:
    for data in analysis.metrics:
        for part in data.parts:
            if part.n_clipped:
                removed = abs(part.raw - part.values).sum() / max(abs(part.raw).sum(), 1e-300)
                text = (
                    f"Clipping to [{part.limits[0]:g}, {part.limits[1]:g}] changed {part.name!r} "
                    f"for {counted(part.n_clipped)} ({share(part.n_clipped / len(part.raw))}), "
                    f"and its total by {share(removed)}."
                )
                if "clipping" in analysis.decisions.withheld:
                    text += " That could reverse the result: widen the range."
                yield text


def _guardrail(analysis: Analysis) -> Iterator[str]:
    test = analysis.test
    for arm, metric in sorted(analysis.decisions.harms.items()):
        guardrail = test.guardrails[metric - 1]
        amount = f" by more than {guardrail.margin:g}" if guardrail.margin else ""
        yield (
            f"Arm {test.arms[arm]!r} cannot win: it is worse than the control on the guardrail "
            f"{guardrail.title!r}{amount}."
        )


def find_problems(analysis: Analysis) -> list[Problem]:
    finders = {
        "sample ratio": _sample_ratio,
        "several arms": _several_arms,
        "clipping": _clipping,
        "guardrail": _guardrail,
    }
    return [
        Problem(kind, text, kind in analysis.decisions.withheld)
        for kind, finder in finders.items()
        for text in finder(analysis)
    ]
