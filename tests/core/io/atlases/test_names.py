import json

import pytest

from registra.core.atlas.structures import Structure
from registra.core.base.errors import InputError
from registra.core.io.atlases.emapa import with_emapa_tree
from registra.core.io.atlases.names import read_structures

ROOT = {"id": 997, "name": "root", "acronym": "r", "color_hex_triplet": "FFFFFF"}
CHILD = {"id": 8, "name": "noyau, é", "acronym": "N", "color_hex_triplet": "19399"}
TABLES = {
    "graph.json": json.dumps({"msg": [ROOT | {"children": [CHILD]}]}),
    "flat.json": json.dumps([ROOT, CHILD | {"structure_id_path": "/997/8/"}]),
    "query.csv": "id,atlas_id,name,acronym,parent_structure_id,color_hex_triplet\n"
    '997,-1,root,r,,FFFFFF\n8,0,"noyau, é",N,997.0,019399\n',
    "typed.csv": "Labels\nIdx;Name;Abbreviation;Parent;R;G;B\n0;Clear;;;0;0;0\n"
    "997;root;r;;255;255;255\n8;noyau, é;N;997;1;147;153\n",
}
ONTOLOGY = "".join(
    f"[Term]\nid: EMAPA:{number}\nname: {name}\n{links}\n\n"
    for number, name, links in [
        (16039, "embryo", ""),
        (20, "vessel", "relationship: part_of EMAPA:16039"),
        (21, "aorta", "is_a: EMAPA:20"),
        (30, "adult chest", "relationship: part_of EMAPA:20\nrelationship: starts_at TS:27"),
        (31, "lung", "relationship: part_of EMAPA:30\nrelationship: part_of EMAPA:16039"),
        (40, "loop", "relationship: part_of EMAPA:40"),
    ]
)


@pytest.mark.parametrize("name", TABLES)
def test_each_form_gives_the_same_tree(tmp_path, name):
    (tmp_path / name).write_text(TABLES[name], "utf-8")
    assert read_structures(tmp_path / name) == [
        Structure(997, "root", "r", None, (255, 255, 255)),
        Structure(8, "noyau, é", "N", 997, (1, 147, 153)),
    ]


def test_an_itk_snap_table_gives_accessions(tmp_path):
    (tmp_path / "a.txt").write_text('# note\n 16 0 0 128 1.0 1 1 "EMAPA:18601 aorta"\r\n')
    assert read_structures(tmp_path / "a.txt") == [
        Structure(16, "aorta", "EMAPA:18601", None, (0, 0, 128))
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [('1 0 0 0 1 1 1 "a"\n1 0 0 0 1 1 1 "b"', "more than once"), ('1 0 0 0 1 1 1 "cut', "line 1")],
)
def test_a_faulty_table_is_refused(tmp_path, text, message):
    (tmp_path / "a.txt").write_text(text)
    with pytest.raises(InputError, match=message):
        read_structures(tmp_path / "a.txt")


def test_emapa_gives_each_structure_one_parent(tmp_path):
    (tmp_path / "emapa.obo").write_text(ONTOLOGY)
    leaves = [
        Structure(20, "aorta"),
        Structure(2, "left lung", "EMAPA:31"),
        Structure(3, "right lung", "EMAPA:31"),
        Structure(4, "loop", "EMAPA:40"),
    ]
    tree = {s.id: s for s in with_emapa_tree(leaves, tmp_path / "emapa.obo", stage=21)}
    assert {s.name: tree[s.parent].name for s in tree.values() if s.parent} == {
        "aorta": "vessel",
        "vessel": "embryo",
        "left lung": "lung",
        "right lung": "lung",
        "lung": "embryo",
    }


@pytest.mark.parametrize("name", TABLES)
def test_damaged_tables(tmp_path, survives_damage, name):
    (tmp_path / name).write_text(TABLES[name], "utf-8")
    survives_damage(tmp_path / name, read_structures)


def test_a_damaged_ontology(tmp_path, survives_damage):
    (tmp_path / "e.obo").write_text(ONTOLOGY[:60])
    survives_damage(tmp_path / "e.obo", lambda path: with_emapa_tree([Structure(1, "a")], path, 9))
