import time
from typing import Any

import click
from click.core import ParameterSource

from cpgfind import defaults
from cpgfind.cli import options
from cpgfind.cli.console import counted, reading_progress, say, shows_on_terminal
from cpgfind.errors import UsageError


@click.command()
@options.inputs
@click.option(
    "-o",
    "--output",
    type=options.FILE,
    metavar="FILE",
    default="-",
    show_default="standard output",
    help="The suffix picks the format (.bed .gff3 .ucsc .bb) and compression (.gz is bgzip).",
)
@click.option(
    "--format",
    type=click.Choice(defaults.TRACK_FORMATS, case_sensitive=False),
    show_default="by the suffix, else bed",
    help="The format of the islands.",
)
@options.model
@click.option(
    "--decode",
    type=click.Choice(defaults.DECODINGS),
    default=defaults.DECODINGS[0],
    help="Call islands from each base's posterior, or from the single best path.",
)
@options.threshold
@options.min_length
@click.option(
    "--posterior",
    type=options.FILE,
    metavar="FILE",
    help="Also write the island posterior: bedGraph, or bigWig for .bw.",
)
@click.option(
    "--context",
    type=options.FILE,
    metavar="FILE",
    help="Also write island, shore, shelf and open sea, as BED.",
)
@click.option(
    "--summary",
    type=options.FILE,
    metavar="FILE",
    help="Also write the version, model, options and totals, as JSON.",
)
@click.option(
    "--region",
    metavar="CHROM[:START-END]",
    help="Only the islands that touch this region (1-based, inclusive).",
)
@click.option("--skip-masked", is_flag=True, help="Treat lower-case bases as unknown.")
@options.threads
@options.quiet
def annotate(
    inputs: tuple[str, ...],
    output: str,
    model: str,
    decode: str,
    threshold: float,
    min_length: int,
    quiet: bool,
    **others: Any,
) -> None:
    """Find the CpG islands in sequence files.

    INPUT is FASTA, GenBank, EMBL or 2bit, plain or compressed; - is standard input.

    \b
    Examples:
      cpgfind annotate genome.fa.gz > islands.bed
      cpgfind annotate genome.fa -o islands.gff3.gz --posterior posterior.bw
      cpgfind annotate genome.2bit --region chr20:1-2,000,000 --context shores.bed
    """
    from cpgfind.engine.pipeline import Calling
    from cpgfind.tracks import write_tracks

    threshold_source = click.get_current_context().get_parameter_source("threshold")
    if decode == "viterbi" and threshold_source is not ParameterSource.DEFAULT:
        raise UsageError("--threshold has no effect on --decode viterbi; drop one of them")
    began, calling = time.monotonic(), Calling(decode, threshold, min_length)
    with reading_progress(inputs, quiet or shows_on_terminal(output)) as on_bytes:
        totals = write_tracks(inputs, output, model, calling, on_bytes=on_bytes, **others)
    if not quiet:
        say(
            f"{counted(totals.islands, 'island')} in {counted(totals.records, 'record')}: "
            f"{totals.share:.2%} of {counted(totals.bases, 'base')} "
            f"(model {model}, {time.monotonic() - began:.1f} s)"
        )
