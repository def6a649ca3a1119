"""A tree for EMAP's flat label tables, from the EMAPA ontology.

EMAPA is a graph: a term may be part of several others, or only a kind of one. Each structure
gets one parent: the one on its most detailed path to the embryo, among the paths that keep
closest to `part_of` and to the model's stage. Organ systems go before regions of the body.
"""

import re
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path

from ...atlas.structures import Structure
from ...base.errors import InputError
from ...data.pictures.refusals import reading
from ..text import read_text
from .names import default_colour

_EMBRYO, _MOUSE, _ORGAN_SYSTEMS = "EMAPA:16039", "EMAPA:25765", "EMAPA:16103"


@dataclass(frozen=True)
class _Term:
    name: str
    wholes: list[str]
    kinds: list[str]
    stages: range


def with_emapa_tree(leaves: list[Structure], ontology: Path, stage: int | None) -> list[Structure]:
    """Return the structures with their parents, followed by the ancestors that those need.

    A structure is matched to its term by accession, or else by name. An added ancestor's id is
    its EMAPA number.
    """
    terms = _read_terms(ontology)
    with reading(ontology, "an ontology"):
        parents = _parents(terms, stage)
    by_name = {term.name.casefold(): accession for accession, term in terms.items()}
    leaves = [replace(s, acronym=s.acronym or by_name.get(s.name.casefold(), "")) for s in leaves]
    uses = Counter(leaf.acronym for leaf in leaves)
    ids = {leaf.acronym: leaf.id for leaf in leaves if uses[leaf.acronym] == 1}
    taken = {leaf.id for leaf in leaves}
    ancestors: list[Structure] = []

    def id_of(accession: str | None) -> int | None:
        if accession is not None and accession not in ids:
            number = int(accession.partition(":")[2])
            while number in taken:
                number += 1_000_000
            taken.add(number)
            ids[accession] = number
            ancestors.append(Structure(number, terms[accession].name, accession))
        return None if accession is None else ids[accession]

    tree = []
    for leaf in leaves:
        # Labels that share a term, such as a left and a right, go under it.
        shared = leaf.acronym in terms and uses[leaf.acronym] > 1
        parent = id_of(leaf.acronym if shared else parents.get(leaf.acronym)) or leaf.parent
        tree.append(replace(leaf, parent=parent, acronym="" if shared else leaf.acronym))
    for ancestor in ancestors:  # The loop appends to this list.
        parent = id_of(parents.get(ancestor.acronym))
        tree.append(replace(ancestor, parent=parent, colour=default_colour(ancestor.id)))
    return tree


def _read_terms(path: Path) -> dict[str, _Term]:
    terms = {}
    for stanza in read_text(path).split("[Term]")[1:]:
        accession = re.search(r"^id: (EMAPA:\d{1,9})\b", stanza, re.MULTILINE)
        name = re.search(r"^name: (.+)", stanza, re.MULTILINE)
        if accession and name:
            first, last = (re.search(rf"{end}_at TS:(\d\d)", stanza) for end in ("starts", "ends"))
            terms[accession[1]] = _Term(
                name[1].strip(),
                re.findall(r"^relationship: part_of (\S+)", stanza, re.MULTILINE),
                re.findall(r"^is_a: (\S+)", stanza, re.MULTILINE),
                range(int(first[1]) if first else 0, int(last[1]) + 1 if last else 100),
            )
    if not terms:
        raise InputError(path, "it holds no EMAPA terms.")
    return terms


def _parents(terms: dict[str, _Term], stage: int | None) -> dict[str, str]:
    """Return the parent of each term that lies under the embryo."""
    parents: dict[str, str] = {}
    # A path's score: minus its steps that leave `part_of` or the stage, then its length.
    scores: dict[str, tuple[int, int] | None] = {_EMBRYO: (0, 0)} if _EMBRYO in terms else {}

    def score(accession: str) -> tuple[int, int] | None:
        if accession not in scores:
            scores[accession] = None  # This stops a cycle.
            term, paths = terms[accession], []
            for upper in filter(terms.__contains__, (*term.wholes, *term.kinds)):
                absent = stage is not None and stage not in terms[upper].stages
                # The organ systems are parts of "mouse", which in an embryo's atlas is the embryo.
                parent = _EMBRYO if upper == _MOUSE and _EMBRYO in terms else upper
                if above := score(parent):
                    detours = (upper not in term.wholes) + 2 * absent
                    length = 100 if accession == _ORGAN_SYSTEMS else 1
                    paths.append(((above[0] - detours, above[1] + length), parent))
            if paths:
                scores[accession], parents[accession] = max(paths)
        return scores[accession]

    for accession in terms:
        score(accession)
    return parents
