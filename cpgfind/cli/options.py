"""Options that several commands share."""

import click

from cpgfind import defaults

# The jobs open every path themselves, and name the cause if that fails.
FILE = click.Path(allow_dash=True, readable=False)

inputs = click.argument("inputs", nargs=-1, required=True, type=FILE, metavar="INPUT...")
model = click.option(
    "--model",
    type=FILE,
    metavar="NAME|FILE",
    default=defaults.MODEL,
    help="A bundled model (see 'cpgfind model list') or a model file.",
)
threshold = click.option(
    "--threshold",
    type=float,
    metavar="P",
    default=defaults.THRESHOLD,
    help="The posterior above which a base is island. Lower finds more.",
)
min_length = click.option(
    "--min-length",
    type=int,
    metavar="N",
    default=defaults.MIN_LENGTH,
    help="The shortest island to report, in bases.",
)
threads = click.option(
    "-t",
    "--threads",
    type=int,
    metavar="N",
    show_default="the cores this process may use",
    help="Results are the same for any number.",
)
quiet = click.option("-q", "--quiet", is_flag=True, help="Print only errors on standard error.")
