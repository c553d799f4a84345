"""The option that chooses how a document or a report is printed."""

import argparse


def add_format_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--format", choices=("yaml", "json"), default="yaml", help="(default: %(default)s)")


def add_report_format_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--format", choices=("text", "json"), default="text", help="(default: %(default)s)")
