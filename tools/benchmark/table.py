"""Figures as Markdown."""

from .measure import TOLERANCE, Figures


def markdown(figures: Figures) -> str:
    verdict = "within" if figures.is_correct() else "**FAILED**: above"
    lines = [
        f"Error: {figures.error:.1e} of the largest output ({verdict} {TOLERANCE:.0e}).",
        "",
        "| Measure | Granary | Beside | Its figure | Ratio |",
        "|---|--:|---|--:|--:|",
    ]
    lines += [
        f"| {row.measure} | {ours:,.1f} {row.unit} | {row.baseline} | {theirs:,.1f} {row.unit} "
        f"| {ours / theirs:.2f} |"
        for row, (ours, theirs) in figures.medians.items()
    ]
    return "\n".join(lines)
