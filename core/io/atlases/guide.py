"""What a newcomer needs to choose a first atlas."""

from dataclasses import dataclass

from ...base.errors import RegistraError


@dataclass(frozen=True)
class Suggestion:
    """One of BrainGlobe's atlases, and when to take it."""

    name: str
    advice: str


SUGGESTED_ATLASES = (
    Suggestion("allen_mouse_25um", "Adult mouse brain. Take this one: QuickNII and Nutil use it."),
    Suggestion(
        "allen_mouse_50um", "The same brain, an eighth the size: quicker, coarser outlines."
    ),
    Suggestion("allen_mouse_10um", "The same brain, for thin layers. It needs 8 GB of memory."),
    Suggestion("whs_sd_rat_39um", "Adult rat brain (Waxholm Space)."),
    Suggestion("admba_3d_e13_5_mouse_16um", "E13.5 mouse, with only the brain labelled."),
    Suggestion("admba_3d_e15_5_mouse_16um", "E15.5 mouse, with only the brain labelled."),
    Suggestion("admba_3d_e18_5_mouse_16um", "E18.5 mouse, with only the brain labelled."),
)

EMAP_COLLECTION = "https://datashare.ed.ac.uk/handle/10283/2805"
EMAP_ITEMS = {
    21: "https://doi.org/10.7488/ds/2181",
    24: "https://doi.org/10.7488/ds/2168",
    25: "https://doi.org/10.7488/ds/2169",
    26: "https://datashare.ed.ac.uk/handle/10283/2841",
}
"""The page of a model with delineated anatomy, by Theiler stage. The collection has the rest."""

EMAPA_ONTOLOGY = "https://github.com/obophenotype/mouse-anatomy-ontology"
EMAP_STEPS = (
    "Find your embryo's Theiler stage, and open that stage's model on Edinburgh DataShare.",
    "Save its reference volume, anatomy volume, anatomy.txt and model_info.txt in one folder.",
    "Add emapa.obo to the folder, so that the structures form a tree.",
    "Import the folder. Woolz (.wlz) and NIfTI (.nii) files both work.",
)


@dataclass(frozen=True)
class TheilerStage:
    """A stage of the mouse embryo, with its usual age and its range in days after conception."""

    number: int
    day: float
    first_day: float
    last_day: float

    @property
    def url(self) -> str:
        """Where to look for EMAP's model of this stage."""
        return EMAP_ITEMS.get(self.number, EMAP_COLLECTION)

    def __str__(self) -> str:
        return f"TS{self.number} (about E{self.day:g})"


# EMAP's ages. It gives no range from TS23 on, so those stages take half a day on either side.
THEILER_STAGES = (
    TheilerStage(10, 7, 6.5, 7.75),
    TheilerStage(11, 7.5, 7.25, 8),
    TheilerStage(12, 8, 7.5, 8.75),
    TheilerStage(13, 8.5, 8, 9.25),
    TheilerStage(14, 9, 8.5, 9.75),
    TheilerStage(15, 9.5, 9, 10.25),
    TheilerStage(16, 10, 9.5, 10.75),
    TheilerStage(17, 10.5, 10, 11.25),
    TheilerStage(18, 11, 10.5, 11.25),
    TheilerStage(19, 11.5, 11, 12.25),
    TheilerStage(20, 12, 11.5, 13),
    TheilerStage(21, 13, 12.5, 14),
    TheilerStage(22, 14, 13.5, 15),
    *(TheilerStage(day + 8, day, day - 0.5, day + 0.5) for day in range(15, 19)),
)


def theiler_stages(embryonic_day: float) -> list[TheilerStage]:
    """Return the stages that an embryo of this age may be at, the likeliest first."""
    fitting = [
        stage for stage in THEILER_STAGES if stage.first_day <= embryonic_day <= stage.last_day
    ]
    if not fitting:
        first, last = THEILER_STAGES[0].first_day, THEILER_STAGES[-1].last_day
        raise RegistraError(f"Give an embryonic day from {first:g} to {last:g}.")
    return sorted(fitting, key=lambda stage: abs(stage.day - embryonic_day))
