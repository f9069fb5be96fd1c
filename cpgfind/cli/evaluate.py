import click

from cpgfind.cli import options
from cpgfind.cli.console import reading_progress, show_table

_UNITS = ("island", "base", "cpg")
_FIGURES = ("precision", "recall", "f1")


@click.command()
@click.argument("calls", nargs=-1, required=True, type=options.FILE, metavar="CALLS.bed...")
@click.option("--truth", type=options.FILE, metavar="BED", required=True, help="The true islands.")
@click.option(
    "--genome",
    type=options.FILE,
    metavar="INPUT",
    required=True,
    multiple=True,
    help="The sequence; only its records count. May be repeated.",
)
@click.option(
    "--within",
    type=options.FILE,
    metavar="BED",
    show_default="everywhere",
    help="Where the truth is known; nothing else counts.",
)
@options.quiet
def evaluate(
    calls: tuple[str, ...], truth: str, genome: tuple[str, ...], within: str | None, quiet: bool
) -> None:
    """Compare sets of calls with a truth.

    Prints precision, recall and F1 by island, by base and by CpG; as TSV when piped. A true island
    is found if any call touches it, and calls that touch the same one count once.

    \b
    Examples:
      cpgfind evaluate mine.bed ucsc.bed --truth unmethylated.bed --genome genome.fa
      cpgfind evaluate mine.bed --truth peaks.bed --genome genome.fa --within tested.bed
    """
    from cpgfind.evaluate import evaluate_calls

    with reading_progress(genome, quiet) as on_bytes:
        results = evaluate_calls(calls, truth, genome, within=within, on_bytes=on_bytes)
    header = ["file", "calls", *(f"{unit}_{figure}" for unit in _UNITS for figure in _FIGURES)]
    rows = [
        [source, str(count), *(f"{getattr(unit, name):.3f}" for unit in units for name in _FIGURES)]
        for source, count, *units in results
    ]
    show_table(header, rows)
