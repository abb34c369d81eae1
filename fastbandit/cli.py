"""The `fastbandit` command."""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path

import fastbandit
from fastbandit import demo, reproduce


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="fastbandit", description=fastbandit.__doc__)
    parser.add_argument("--version", action="version", version=fastbandit.__version__)
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser("demo", help="run the three headline methods and print what they do")
    listing = "\n".join(f"  {name:24}{text}" for name, text in reproduce.descriptions().items())
    again = commands.add_parser(
        "reproduce",
        help="rerun an experiment, as tables and a plot",
        epilog=f"experiments:\n{listing}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    again.add_argument("name", choices=list(reproduce.descriptions()), metavar="NAME")
    again.add_argument("--quick", action="store_true", help="a small, rough version")
    again.add_argument("--seed", type=int, default=0)
    again.add_argument("--jobs", type=int, default=-1, help="threads (default: one per core)")
    again.add_argument("--out", type=Path, default=Path("figures"), help="folder for the plot")
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    args = _parser().parse_args(argv)
    try:
        if args.command == "demo":
            demo.run()
        else:
            reproduce.run(args.name, reproduce.Options(args.quick, args.seed, args.jobs), args.out)
    except KeyboardInterrupt:
        return 130
    except (ImportError, OSError, ValueError) as error:
        print(f"fastbandit: {error}", file=sys.stderr)
        return 1
    return 0
