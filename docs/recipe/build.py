"""Trains the vertebrate model on all the data: python docs/recipe/build.py DATA MODEL.json"""

import argparse
from dataclasses import replace
from pathlib import Path

import other_dna
from fit import fit_model
from human import human_blocks

from cpgfind.model.profile import profiles_of_counts
from cpgfind.model.storage import to_json
from cpgfind.training.counts import expected_counts
from cpgfind.version import VERSION

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("data", type=Path, help="holds human/ and species/")
parser.add_argument("output", type=Path)
arguments = parser.parse_args()

human = [piece for block in human_blocks(arguments.data / "human") for piece in block.pieces]
model = fit_model(human, arguments.data / "species", threads=None)
counts = expected_counts(model, human, None, with_evidence=False)
training = {
    "version": VERSION,
    "method": "conditional",
    "recipe": "docs/recipe/build.py",
    "inputs": ["human chr20", "human chrX", "human chr22", *other_dna.UNDEPLETED, "simulated DNA"],
    "states": [profile._asdict() for profile in profiles_of_counts(counts.uses)],
}
description = "Trained on human promoter assays; sane on DNA without CpG depletion."
arguments.output.write_text(to_json(replace(model, description=description, training=training)))
