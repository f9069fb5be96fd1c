"""Islands and their context as text: BED, GFF3 and UCSC's table."""

from collections.abc import Callable, Iterator
from typing import NamedTuple, Protocol
from urllib.parse import quote

from cpgfind.formats.calls import Annotation, Island
from cpgfind.formats.output import Output
from cpgfind.formats.source import as_bytes
from cpgfind.intervals import island_context

_GFF_SEQID_SAFE = ".:^*$@!+_?-|"


class TrackWriter(Protocol):
    def add(self, record: Annotation) -> None: ...
    def finish(self) -> None: ...


def island_name(record_name: str, island: Island) -> str:
    """Its own region, which is unique and does not change with the islands around it."""
    return f"{record_name}:{island.start + 1}-{island.end}"


def bed_lines(record: Annotation) -> Iterator[str]:
    for island in record.islands:
        name = island_name(record.name, island)
        yield f"{record.name}\t{island.start}\t{island.end}\t{name}\t{island.score}\t.\n"


def gff3_lines(record: Annotation) -> Iterator[str]:
    seqid = quote(as_bytes(record.name), safe=_GFF_SEQID_SAFE).replace("~", "%7E")
    if record.length:
        yield f"##sequence-region {seqid} 1 {record.length}\n"
    for island in record.islands:
        yield (
            f"{seqid}\tcpgfind\tCpG_island\t{island.start + 1}\t{island.end}\t{island.score}\t"
            f".\t.\tID={island_name(seqid, island)};length={island.length};"
            f"cpg_count={island.cpg_count};"
            f"gc_fraction={island.gc_fraction:.3f};obs_exp={island.observed_expected:.3f};"
            f"posterior={island.posterior:.3f};"
            f"masked_fraction={island.masked_count / island.length:.3f}\n"
        )


def ucsc_lines(record: Annotation) -> Iterator[str]:
    for island in record.islands:
        length, cpgs, gc = island.length, island.cpg_count, island.c_count + island.g_count
        yield (
            f"{record.name}\t{island.start}\t{island.end}\tCpG: {cpgs}\t{length}\t{cpgs}\t{gc}\t"
            f"{200 * cpgs / length:.1f}\t{100 * gc / length:.1f}\t{island.observed_expected:.2f}\n"
        )


def context_lines(record: Annotation) -> Iterator[str]:
    islands = [(island.start, island.end) for island in (*record.islands, *record.neighbours)]
    for start, end, name in island_context(islands, record.span):
        yield f"{record.name}\t{start}\t{end}\t{name}\n"


class TextFormat(NamedTuple):
    lines: Callable[[Annotation], Iterator[str]]
    header: str = ""


TEXT_FORMATS = {
    "bed": TextFormat(bed_lines),
    "gff3": TextFormat(gff3_lines, "##gff-version 3\n"),
    "ucsc": TextFormat(ucsc_lines),
}
CONTEXT_FORMAT = TextFormat(context_lines)


class TextTrack:
    def __init__(self, output: Output, format: TextFormat) -> None:
        self.output, self.lines = output, format.lines
        # Held back, so that input which is refused at once leaves standard output empty.
        self.header = format.header

    def add(self, record: Annotation) -> None:
        if text := "".join(self.lines(record)):
            self.output.write(self.header + text)
            self.header = ""

    def finish(self) -> None:
        self.output.write(self.header)
