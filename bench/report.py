"""Timings as Markdown tables."""

UNITS = [(1, "s"), (1e-3, "ms"), (1e-6, "µs")]


def duration(seconds):
    rounded = float(f"{seconds:.3g}")
    scale, unit = next((pair for pair in UNITS if rounded >= pair[0]), (1e-9, "ns"))
    return f"{rounded / scale:.3g} {unit}"


def ratio(value):
    return f"{value:,.0f}x" if value >= 10 else f"{value:.2f}x" if value < 3 else f"{value:.1f}x"


def print_table(reporter, title, header, rows):
    if rows:
        reporter.section(title)
        widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
        for row in [header, ["-" * width for width in widths], *rows]:
            reporter.line(f"| {' | '.join(map(str.ljust, row, widths))} |")
