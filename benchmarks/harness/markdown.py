"""Prints results as Markdown tables, in the form in which the manual holds them."""

from collections.abc import Iterable, Sequence

Row = Sequence[str]

# The columns of the table in docs/farm.md, to which several benchmarks each contribute rows.
FARM_COLUMNS = ("Command", "Measures", "Result")


def number(value: float | None) -> str:
    """Rounds to three significant digits, but never into the integer part. None gives no text."""
    return "" if value is None else f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def print_table(
    header: Row, rows: Iterable[Row], *, title: str = "", text_columns: int = 1
) -> None:
    """Prints each row as soon as `rows` yields it, and fills a short row with empty cells.

    The first `text_columns` columns are aligned left, and the others right.
    """

    def print_row(cells: Row) -> None:
        escaped = [" ".join(cell.splitlines()).replace("|", "\\|") for cell in cells]
        print(f"| {' | '.join(escaped + [''] * (len(header) - len(cells)))} |", flush=True)

    if title:
        print(f"### {title}\n")
    print_row(header)
    print_row(["---" if column < text_columns else "--:" for column in range(len(header))])
    for row in rows:
        print_row(row)
    print(flush=True)


def print_farm_table(command: str, rows: Iterable[tuple[str, str]]) -> None:
    """Prints pairs of what was measured and its result. The first row also names the command."""
    cells = ([f"`{command}`" if index == 0 else "", *row] for index, row in enumerate(rows))
    print_table(FARM_COLUMNS, cells, text_columns=len(FARM_COLUMNS))
