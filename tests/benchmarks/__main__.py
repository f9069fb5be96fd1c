"""python -m tests.benchmarks DATA WORK [SECTION...]; docs/speed.md explains the figures."""

import argparse
import os
import sys
from pathlib import Path

from tests.benchmarks import inputs
from tests.benchmarks.measure import measure, report

CPGFIND = Path(sys.executable).with_name("cpgfind")
ANNOTATE = f"{CPGFIND} annotate --quiet --threads 2"


def genome(data):
    plain = inputs.genome(data)
    md5 = report("md5sum, 1 Gb", measure(f"md5sum {plain}"))
    ours = report("2 threads", measure(f"{ANNOTATE} {plain}"), md5, "md5sum")
    for options in ("--threads 1", "--decode viterbi", "--decode viterbi --threads 1"):
        report(options, measure(f"{ANNOTATE} {options} {plain}"), md5, "md5sum")
    report("--model durbin", measure(f"{ANNOTATE} --model durbin {plain}"), md5, "md5sum")
    report("2 kb records", measure(f"{ANNOTATE} {inputs.cut_up(data, 2000)}"), ours, "plain")
    for program, suffix in (("gzip -1", ".gz"), ("bgzip", ".bgz")):
        packed = inputs.compressed(plain, program, suffix)
        inflate = report(f"igzip -d, {program}", measure("igzip -dc", feed=f"cat {packed}"))
        report(program, measure(f"{ANNOTATE} {packed}"), max(ours, inflate), "the longer")


def peers(data):
    chr20 = inputs.bases_of(data / "human" / "chr20.fa.gz")
    path = inputs.one_line("peers", chr20[1_000_000:21_000_000], 20_000_000)
    ours = report("cpgfind, 20 Mb", measure(f"{ANNOTATE} {path}"))
    emboss = f"newcpgreport -auto -sequence {path} -outfile /dev/null"
    report("EMBOSS newcpgreport", measure(emboss, repeats=1), ours, "cpgfind")
    hmmlearn = f"{sys.executable} -m tests.benchmarks.hmmlearn_posterior {path}"
    report("hmmlearn, durbin", measure(hmmlearn, repeats=1), ours, "cpgfind")


def posterior(data):
    chr20 = data / "human" / "chr20.fa.gz"
    plain = report("chr20", measure(f"{ANNOTATE} {chr20}"))
    for name in ("p.bedgraph", "p.bedgraph.gz", "p.bw"):
        cost = measure(f"{ANNOTATE} {chr20} --posterior {name}")
        report(f"--posterior {name}", cost, plain, "without")


def startup(data):
    chr20 = inputs.bases_of(data / "human" / "chr20.fa.gz")
    small = inputs.one_line("small", chr20[357_000:367_000], 10_000)
    for label, ours, base in [
        ("--help", f"{CPGFIND} --help", "pass"),
        ("10 kb", f"{ANNOTATE} {small}", "import numpy"),
    ]:
        report(f"python -c '{base}'", measure(f"{sys.executable} -c '{base}'", repeats=10))
        report(label, measure(ours, repeats=10))


def scale(data):
    chr20 = inputs.bases_of(data / "human" / "chr20.fa.gz")
    for label, make, size in [
        ("short records", lambda n: inputs.cut_up(data, 100, n), 1_000_000),
        ("bases on one line", lambda n: inputs.one_line("line", chr20, n), 600_000_000),
        ("bases of pure CG", lambda n: inputs.one_line("cg", b"CG" * 500_000, n), 100_000_000),
    ]:
        tenth = report(f"{size // 10:,} {label}", measure(f"{ANNOTATE} {make(size // 10)}"))
        report(f"{size:,} {label}", measure(f"{ANNOTATE} {make(size)}"), tenth, "a tenth")
    body = inputs.made("body.txt", [inputs.wrapped((chr20 * 2)[:100_000_000])])
    for label, script in [
        ("0.1 Gb streamed", f"echo '>r'; cat {body}"),
        ("10 Gb streamed, 100 records", f"for n in $(seq 100); do echo '>r'$n; cat {body}; done"),
        ("10 Gb streamed, one record", f"echo '>r'; for _ in $(seq 100); do cat {body}; done"),
    ]:
        report(label, measure(f"{ANNOTATE} -", f"({script})", repeats=1))


def training(data):
    train = f"{CPGFIND} train --quiet --threads 2 -o model.json"
    once = report("train, chr20", measure(f"{train} {data}/human/chr20.fa.gz", repeats=1))
    report("train, 665 Mb", measure(f"{train} {inputs.genome(data, 5)}", repeats=1), once, "chr20")


SECTIONS = {job.__name__: job for job in (genome, peers, posterior, startup, scale, training)}

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("data", type=Path, help="holds human/chr20.fa.gz and human/chrX.fa.gz")
parser.add_argument("work", type=Path, help="a folder with room for 6 GB of inputs")
parser.add_argument("sections", nargs="*", help=f"of {', '.join(SECTIONS)}; default: all")
arguments = parser.parse_args()
data_folder = arguments.data.resolve()
os.environ["PYTHONPATH"] = str(Path(__file__).parents[2])
arguments.work.mkdir(parents=True, exist_ok=True)
os.chdir(arguments.work)
for section in arguments.sections or SECTIONS:
    SECTIONS[section](data_folder)
