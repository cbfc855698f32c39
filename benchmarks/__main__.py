"""python -m benchmarks [PART ...] [--sizes N ...] [--only PATTERN]"""

import argparse
from importlib import import_module

import pandas as pd

PARTS = ("ratios", "interactive", "startup", "reading", "wide", "accuracy")

if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m benchmarks")
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of {', '.join(PARTS)}; default: all")
    parser.add_argument(
        "--sizes", nargs="+", type=int, default=[10_000, 1_000_000, 10_000_000], help="for wide"
    )
    parser.add_argument("--only", default="", metavar="PATTERN", help="for wide: the jobs to time")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(PARTS):
        parser.error(f"no such part: {unknown.pop()}")
    pd.set_option("display.width", 160, "display.max_columns", 30, "display.max_rows", 200)
    for part in options.parts or PARTS:
        print(f"\n== {part}", flush=True)
        import_module(f"benchmarks.{part}").main(*([options.sizes, options.only] if part == "wide" else []))
