from contextlib import ExitStack
from typing import TYPE_CHECKING, Any

import click

from cpgfind import defaults
from cpgfind.cli import options
from cpgfind.cli.console import counted, reading_progress, say

if TYPE_CHECKING:
    from cpgfind.training.rounds import Round

_ROUND_LIMITS = ", ".join(f"{limit} for {name}" for name, limit in defaults.TRAINING_ROUNDS.items())


@click.command()
@options.inputs
@click.option(
    "-o",
    "--output",
    type=options.FILE,
    metavar="MODEL.json",
    required=True,
    help="Where the model goes.",
)
@click.option(
    "--method",
    type=click.Choice(list(defaults.TRAINING_ROUNDS)),
    default=defaults.TRAINING_METHOD,
    help="How to fit. baum-welch and viterbi end with a conditional stage.",
)
@click.option(
    "--islands", type=options.FILE, metavar="BED", help="Known islands; the rest is background."
)
@click.option("--unknown", type=options.FILE, metavar="BED", help="Where the labels say nothing.")
@click.option(
    "--methylation",
    type=options.FILE,
    metavar="FILE",
    help="Bismark coverage, MethylDackel bedGraph or bedMethyl, as noisy labels.",
)
@click.option(
    "--init",
    type=options.FILE,
    metavar="NAME|FILE",
    show_default=f"{defaults.MODEL}; {defaults.STARTER} with --states or --kmer",
    help=f"The model to start from; '{defaults.STARTER}' is an untrained one.",
)
@click.option(
    "--states",
    type=int,
    metavar="N",
    show_default=f"{defaults.STARTER_STATES} for {defaults.STARTER}",
    help="The starter's number of states; one of them is the island.",
)
@click.option(
    "--kmer",
    type=int,
    metavar="K",
    show_default=f"{defaults.STARTER_KMER} for {defaults.STARTER}",
    help="The starter's k-mer length.",
)
@click.option(
    "--no-anchor",
    is_flag=True,
    help="The textbook algorithm, with no anchors, conditional stage or checks. It drifts.",
)
@click.option(
    "--iterations", type=int, metavar="N", show_default=_ROUND_LIMITS, help="The limit on rounds."
)
@click.option("--seed", type=int, metavar="N", default=0, help="For sampling the data.")
@options.threads
@options.quiet
def train(
    inputs: tuple[str, ...], output: str, no_anchor: bool, quiet: bool, **others: Any
) -> None:
    """Fit a model to a genome, with or without labels.

    \b
    Examples:
      cpgfind train genome.fa.gz -o mine.json
      cpgfind train genome.fa --methylation sample.cov.gz --method conditional -o mine.json
      cpgfind train genome.fa --islands known.bed --unknown untested.bed -o mine.json
      cpgfind annotate genome.fa --model mine.json > islands.bed
    """
    from cpgfind.training.train import train_model

    with ExitStack() as reading:
        on_bytes = reading.enter_context(reading_progress(inputs, quiet))

        def on_round(round: "Round") -> None:
            reading.close()
            if not quiet:
                say(
                    f"{round.stage} round {round.number}/{round.limit}: {round.objective:,.1f} nats"
                )

        model = train_model(
            inputs, output, anchor=not no_anchor, on_round=on_round, on_bytes=on_bytes, **others
        )
    if not quiet:
        for stage in model.training["stages"]:
            rounds = counted(stage["rounds"], "round")
            ending = "converged after" if stage["converged"] else "ran out of rounds: stopped after"
            say(f"{stage['method']} {ending} {rounds}")
        share = sum(row["share"] for row in model.training["states"][: len(model.island_states)])
        say(f"Saved {output}. It expects {share:.2%} of the training sequence to be island.")
