import click

from cpgfind import defaults
from cpgfind.cli import options
from cpgfind.cli.console import say, show_table
from cpgfind.formats.output import Outputs

_model_argument = click.argument(
    "name", type=options.FILE, metavar="[NAME|FILE]", default=defaults.MODEL
)


@click.group()
def model() -> None:
    """List, describe and export models.

    \b
    Examples:
      cpgfind model list
      cpgfind model show mine.json
      cpgfind model export durbin -o durbin.txt --symbols labels.txt
    """


@model.command("list")
def list_models() -> None:
    """List the bundled models, the default first.

    \b
    Examples:
      cpgfind model list
    """
    from cpgfind.model.storage import BUNDLED_NAMES, load_model

    rows = [
        [model.name, model.description, str(len(model.states)), str(model.kmer)]
        for model in map(load_model, BUNDLED_NAMES)
    ]
    show_table(["name", "description", "states", "kmer"], rows, text_columns=2)


@model.command()
@_model_argument
def show(name: str) -> None:
    """Describe each state of a model, or of the default one.

    Prints GC, CpG observed/expected, mean length and share of bases; as TSV when piped. For a
    trained model they were measured on its training data.

    \b
    Examples:
      cpgfind model show
      cpgfind model show mine.json
    """
    from cpgfind.model.profile import state_profiles
    from cpgfind.model.storage import load_model

    loaded = load_model(name)
    rows = [
        [state, region, f"{gc:.3f}", f"{ratio:.3f}", f"{length:.0f}", f"{share:.4f}"]
        for state, region, (gc, ratio, length, share) in zip(
            loaded.states, loaded.regions, state_profiles(loaded), strict=True
        )
    ]
    say(f"{loaded.name}: {len(loaded.states)} states, {loaded.kmer}-mers. {loaded.description}")
    show_table(["state", "region", "gc", "cpg_obs_exp", "mean_length", "share"], rows, 2)


@model.command()
@_model_argument
@click.option(
    "-o",
    "--output",
    type=options.FILE,
    metavar="FILE",
    default="-",
    show_default="standard output",
    help="Where the machine goes.",
)
@click.option("--symbols", type=options.FILE, metavar="FILE", help="Also write the symbol table.")
def export(name: str, output: str, symbols: str | None) -> None:
    """Write a model, or the default one, in OpenFst's text format.

    The transducer reads A, C, G, T and N and writes island and background. Its weights are
    negative natural logs.

    \b
    Examples:
      cpgfind model export durbin -o durbin.txt --symbols labels.txt
      fstcompile --isymbols=labels.txt --osymbols=labels.txt durbin.txt durbin.fst
    """
    from cpgfind.model.machine import openfst_lines, openfst_symbol_lines
    from cpgfind.model.storage import load_model, model_files

    with Outputs(model_files(name)) as outputs:
        machine = outputs.open(output)
        if symbols is not None:
            outputs.open(symbols).write("".join(openfst_symbol_lines()))
        for line in openfst_lines(load_model(name)):
            machine.write(line)
