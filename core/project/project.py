"""The project: everything that a save keeps, as one immutable value."""

from collections.abc import Iterable, Mapping
from typing import Self

from pydantic import Field, model_validator

from ..base.errors import RegistraError
from ..base.types import Frozen
from ..data.atlas_link import AtlasLink
from ..data.probe import Probe
from ..data.stains import Stain
from .eye import Eye
from .frame.eye_frame import EyeFrame
from .frame.study_eye import StudyEye, group_into_study_eyes
from .item import Item
from .naming import Naming
from .section import Section
from .specimen import Specimen, name_key
from .subject import Subject


class Project(Frozen):
    """A study: specimens with their sections, and subjects with their eyes.

    Attributes
    ----------
    specimens, subjects
        One for each that an item names. Any that is missing is added, with its defaults.
    stains
        What counts as stained in each channel of the sections, by the channel's name.
    probes
        The probe that made the tracks of each name, in every specimen.
    naming
        The user's own names, parents and regions for the atlas's structures.
    last_ids
        For `section` and `eye`, the highest number ever given out, so that none is used twice.
    """

    atlas: AtlasLink | None = None
    specimens: tuple[Specimen, ...] = ()
    subjects: tuple[Subject, ...] = ()
    sections: tuple[Section, ...] = ()
    eyes: tuple[Eye, ...] = ()
    stains: dict[str, Stain] = Field(default_factory=dict)
    probes: dict[str, Probe] = Field(default_factory=dict)
    naming: Naming = Naming()
    last_ids: dict[str, int] = Field(default_factory=dict)

    @model_validator(mode="after")
    def _check_and_complete(self) -> Self:
        if len({item.id for item in self.items}) != len(self.items):
            raise ValueError("two items have the same id")
        names = [specimen.name for specimen in self.specimens]
        ids = [subject.id for subject in self.subjects]
        if len(set(names)) != len(names) or len(set(ids)) != len(ids):
            raise ValueError("two specimens or subjects have the same name")
        specimens = _unlisted((section.specimen for section in self.sections), names)
        subjects = _unlisted((eye.subject for eye in self.eyes), ids)
        # The model is frozen, but nobody has seen it yet.
        self.__dict__["specimens"] += tuple(Specimen(name=name) for name in specimens)
        self.__dict__["subjects"] += tuple(Subject(id=subject) for subject in subjects)
        self.__dict__["last_ids"] = _highest_ids(self.last_ids, self.items)
        return self

    @property
    def items(self) -> tuple[Item, ...]:
        """Every section, then every eye."""
        return (*self.sections, *self.eyes)

    def find(self, item_id: str) -> Item | None:
        """Return the item with this id, if the project has it."""
        return next((item for item in self.items if item.id == item_id), None)

    def specimen_of(self, section: Section) -> Specimen:
        """Return a section's specimen, or a default one if the project does not list it."""
        found = (each for each in self.specimens if each.name == section.specimen)
        return next(found, None) or Specimen(name=section.specimen)

    def specimen_named(self, name: str) -> Specimen:
        """Return the specimen that a user means by a name, in any case or spacing."""
        for specimen in self.specimens:
            if name_key(specimen.name) == name_key(name):
                return specimen
        known = ", ".join(each.name for each in self.specimens) or "none"
        raise RegistraError(f'The project has no specimen "{name}". It has: {known}.')

    def sections_of(self, specimen: Specimen) -> tuple[Section, ...]:
        """Return a specimen's sections, in their order."""
        return tuple(section for section in self.sections if section.specimen == specimen.name)

    def group_of(self, item: Item) -> str:
        """Return the group of an item's specimen or subject, or ""."""
        labels = item.study_labels
        groups = [each.group for each in self.specimens if each.name == labels.get("specimen")]
        groups += [each.group for each in self.subjects if each.id == labels.get("subject")]
        return groups[0] if groups else ""

    def study_eyes(self) -> list[StudyEye]:
        """Return the eyes under study, each with its images from every visit."""
        found = (self._study_eyes[eye.id] for eye in self.eyes)
        return list(dict.fromkeys(found))

    def study_eye_of(self, image: Eye) -> StudyEye:
        """Return the eye under study that one of the project's images belongs to."""
        return self._study_eyes[image.id]

    def frame_of(self, image: Eye) -> EyeFrame:
        """Return the frame of an image and all those that it is joined to."""
        return self.study_eye_of(image).frame_of(image)

    def with_shared_facts(self) -> Self:
        """Return the project to show or export, whose images answer for their whole eye."""
        if not self.eyes:
            return self
        shared = {image.id: image for each in self.study_eyes() for image in each.images}
        project = self.model_copy(update={"eyes": tuple(shared[eye.id] for eye in self.eyes)})
        project.__dict__["_grouped"] = project.eyes, self._study_eyes
        return project

    def narrowed_to(self, items: Iterable[Item]) -> Self:
        """Return the project with these items alone, whose eyes keep their other images in mind."""
        project = self.with_only(items)
        project.__dict__["_grouped"] = project.eyes, self._study_eyes
        return project

    @property
    def _study_eyes(self) -> dict[str, StudyEye]:
        """Each image's eye, by its id. A copy with other images must not inherit the answer."""
        by_id: dict[str, StudyEye]
        grouped, by_id = self.__dict__.get("_grouped", (None, {}))
        if grouped is not self.eyes:
            by_id = {key: each for each in group_into_study_eyes(self.eyes) for key in each.ids}
            self.__dict__["_grouped"] = self.eyes, by_id
        return by_id

    def with_items(self, items: Iterable[Item]) -> Self:
        """Return the project with these items in place of those with their ids, or at the end."""
        merged = {item.id: item for item in (*self.items, *items)}.values()
        return self.with_only(merged)

    def without(self, item_ids: Iterable[str]) -> Self:
        """Return the project without these items."""
        dropped = set(item_ids)
        return self.with_only(item for item in self.items if item.id not in dropped)

    def with_only(self, items: Iterable[Item]) -> Self:
        """Return the project with these items alone, in this order.

        A specimen or subject that this leaves with no item goes too.
        """
        items = list(items)
        sections = [item for item in items if isinstance(item, Section)]
        eyes = [item for item in items if isinstance(item, Eye)]
        specimens = {each.specimen for each in self.sections} - {s.specimen for s in sections}
        subjects = {eye.subject for eye in self.eyes} - {eye.subject for eye in eyes}
        return self.replace(
            specimens=[each for each in self.specimens if each.name not in specimens],
            subjects=[each for each in self.subjects if each.id not in subjects],
            sections=sections,
            eyes=eyes,
        )

    def with_subjects(self, subjects: Iterable[Subject]) -> Self:
        """Return the project with these in place of the subjects of their ids, or added."""
        merged = {subject.id: subject for subject in (*self.subjects, *subjects)}
        return self.replace(subjects=list(merged.values()))

    def with_specimens(self, specimens: Iterable[Specimen]) -> Self:
        """Return the project with these in place of the specimens of their names, or added."""
        merged = {specimen.name: specimen for specimen in (*self.specimens, *specimens)}
        return self.replace(specimens=list(merged.values()))

    def with_ids_used_by(self, other: "Project") -> Self:
        """Return the project, never to give out an id that `other` has given out."""
        later = {key: last for key, last in other.last_ids.items() if last > self._last_id(key)}
        return self.replace(last_ids=self.last_ids | later) if later else self

    def new_ids(self, prefix: str, count: int) -> list[str]:
        """Return unused ids such as `eye-003`. They hold nothing of a file's or patient's name."""
        first = self._last_id(prefix) + 1
        return [f"{prefix}-{number:03d}" for number in range(first, first + count)]

    def _last_id(self, prefix: str) -> int:
        return self.last_ids.get(prefix, 0)


def _unlisted(used: Iterable[str], listed: Iterable[str]) -> list[str]:
    known = {"", *listed}
    return [name for name in dict.fromkeys(used) if name not in known]


def _highest_ids(known: Mapping[str, int], items: Iterable[Item]) -> dict[str, int]:
    highest = dict(known)
    for item in items:
        prefix, _, number = item.id.rpartition("-")
        if number.isdecimal() and len(number) < 16 and int(number) > highest.get(prefix, 0):
            highest[prefix] = int(number)
    return highest
