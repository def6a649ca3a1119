import pytest

from registra.core.atlas.structures import Structure, StructureTree
from registra.core.base.errors import RegistraError

TREE = StructureTree(
    [
        Structure(997, "root"),
        Structure(599, "Central medial nucleus", "CM", 997),
        Structure(614454277, "Cranial nerves, all", "cm", 997),
        Structure(7, "Optic nerve", "IIn", 614454277),
    ]
)


@pytest.mark.parametrize(
    ("text", "expected"),
    [("CM", 599), ("cm", 614454277), ("7", 7), (" optic  NERVE", 7), ("iin", 7)],
)
def test_structures_are_found_as_people_type_them(text, expected):
    assert TREE.find(text).id == expected


@pytest.mark.parametrize(("text", "hint"), [("Cm", "ambiguous"), ("Optik nerve", "Optic nerve")])
def test_an_unclear_name_gets_a_hint(text, hint):
    with pytest.raises(RegistraError, match=hint):
        TREE.find(text)


def test_a_parent_covers_its_children():
    assert TREE.ids[TREE.covered_by([614454277])].tolist() == [614454277, 7]
    assert [structure.id for structure in TREE.lineage(7)] == [997, 614454277, 7]
