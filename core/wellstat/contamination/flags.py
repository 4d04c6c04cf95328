"""Every flag that a fit can raise, in the words that its reader sees."""

from collections.abc import Iterable, Mapping

from wellstat.contamination.results import Directions, Region
from wellstat.numbers import joined
from wellstat.schema import Estimate, Flag

# With one of these, the model does not describe the chip.
UNRELIABLE = frozenset({"directional", "streaks", "poor_fit", "supercritical", "panels_disagree"})
# The default method allows for these; the published one takes them for leaks.
ALLOWED_FOR = frozenset(
    {"uneven_loading", "dead_zones", "rim_positives", "linked_targets"}
    | {"bubbles", "dust", "spill", "local_leak", "directional_leak"}
)
# What a summary calls them, where the code is not plain enough.
IN_A_FEW_WORDS = {
    "directional": "directions that differ",
    "poor_fit": "a pattern that leaks do not explain",
    "supercritical": "leaks that join up",
    "panels_disagree": "panels that differ",
    "rim_positives": "positives along rims",
    "local_leak": "a local leak",
    "directional_leak": "leaks in one direction",
}

UNEVEN_LOADING = Flag(
    code="uneven_loading",
    message="Some parts of the chip hold more target than others. The default method compares "
    "neighbours with wells close by, so this does not count as leaking, and its concentrations "
    "are averages over the chip. Check the filling and the heating.",
)
NEAR_CRITICAL = Flag(
    code="near_critical",
    message="The rate may be near the point at which leaks join up across the whole chip. "
    "The corrected concentrations are then much less certain. Check the sealing.",
)
SUPERCRITICAL = Flag(
    code="supercritical",
    message="Patches of one colour are so large that leaks may join up across the chip. Neither "
    "the rate nor the true concentrations can be recovered. Check the sealing, and run it again.",
)
TOO_FEW_WELLS = Flag(
    code="too_few_wells",
    message="Too few wells differ from their neighbours to measure leaking, so there is no rate "
    "and the concentrations are not corrected. Pool panels as a plate, or load so that between "
    "5% and 50% of the wells are positive.",
)
NO_POSITIONS = Flag(
    code="no_positions",
    message="Leaks can be measured only from the wells' positions. This file has none, as is usual "
    "for droplets, so the concentrations are the plain Poisson ones.",
)
NO_LATTICE = Flag(
    code="no_lattice",
    message="The wells' positions form no square or hexagonal lattice, so it is not known which "
    "of them touch. There is no leak rate, and the concentrations are the plain Poisson ones.",
)
DIRECTIONAL = Flag(
    code="directional",
    message="Neighbours agree more in one direction than in another, and not as leaks would make "
    "them. Check whether the wells are square or hexagonal, and look on the map for streaks.",
)
STREAKY = Flag(
    code="streaks",
    message="In one direction, wells agree much further apart than leaks reach. Look on the map "
    "for streaks from filling or scanning, and mark those wells invalid.",
)
PRIOR_SENSITIVE = Flag(
    code="prior_sensitive",
    message="The posterior alone would give a verdict that rests on the prior, and that the "
    "default method does not share. So the chip neither passes nor fails.",
)
SECOND_NEIGHBOURS = Flag(
    code="poor_fit",
    message="Wells one step beyond a neighbour do not agree as often as leaks at this rate would "
    "make them. Check the lattice, and look on the map for small bubbles, dust or scratches.",
)
NEIGHBOURS_DIFFER = Flag(
    code="poor_fit",
    message="Neighbours differ more often than chance allows, which no leak causes. Check that the "
    "rows and columns are the wells' true positions, and look on the map for a regular pattern.",
)
SPOTS = Flag(
    code="poor_fit",
    message="There are more compact spots, all negative or all alike, than leaks would make. "
    "Look on the map for small bubbles or specks, which pass for leaks, and mark them invalid.",
)
NOTHING_LEFT = Flag(
    code="poor_fit",
    message="So much of the chip is dead or too bright that no sound part can be told from the "
    "rest. Look at the map, and mark the bad regions invalid.",
)
UNMATCHED = Flag(
    code="poor_fit",
    message="No rate and concentrations were found that reproduce this chip. "
    "Check the lattice and the calls, and look at the map.",
)


def dead_zones(wells: int) -> Flag:
    return Flag(
        code="dead_zones",
        message=f"{wells:,} wells lie in or beside regions that plainly did not fill or amplify. "
        "The default method leaves them out of the rate and the corrected concentrations. "
        "Look for bubbles.",
    )


def rims(wells: int) -> Flag:
    return Flag(
        code="rim_positives",
        message=f"{wells:,} wells along the rims of holes or the chip's edge are positive too "
        "often. The default method leaves them out of the rate and the corrected concentrations. "
        "Check the image there.",
    )


def bubbles(wells: int) -> Flag:
    return Flag(
        code="bubbles",
        message=f"{wells:,} wells lie in or beside small spots that are empty in every channel, as "
        "under bubbles. The default method leaves them out of the rate and the corrected "
        "concentrations.",
    )


def hidden_bubbles(share: float) -> Flag:
    return Flag(
        code="bubbles",
        message="There are more small empty spots than chance gives, as if bubbles covered about "
        f"{share:.1%} of the wells. They are too small to tell one by one, so the default method "
        "allows for them in the rate and the corrected concentrations.",
    )


def dust(wells: int, row: int, column: int) -> Flag:
    return Flag(
        code="dust",
        message=f"{wells:,} positive wells lie in tight clumps that the rest of the chip does not "
        f"explain, the first at row {row}, column {column} (counted from 0). They look like dust, "
        "or a few merged wells. The default method leaves them and their neighbours out of the "
        "rate and the corrected concentrations.",
    )


def possible_dust(wells: int, panel: str, row: int, column: int) -> Flag:
    place = f"in panel {panel} at" if panel else "at"
    return Flag(
        code="dust",
        message=f"{wells:,} positive wells lie in a few small clumps that may be dust or leaks, "
        f"the first {place} row {row}, column {column} (counted from 0). The rate's lower limit "
        "and the p-value are taken without them, and all else with them. Look at the image there, "
        "and mark any dust invalid.",
    )


def local_leak(regions: list[Region]) -> Flag:
    places = (
        f"rows {one.rows[0]} to {one.rows[1]}, columns {one.columns[0]} to {one.columns[1]} ("
        + (
            "perhaps all walls)"
            if one.rate.high == 1
            else f"about {one.rate.estimate:.1%} of walls)"
        )
        for one in regions
    )
    return Flag(
        code="local_leak",
        message=f"The chip leaks more in {joined(places, 4, '; ')}, counted from 0. Look there for "
        "a lifted seal, a crack, a fibre or a reflection. The default method counts this in the "
        "chip's rate, and takes the corrected concentrations from the other wells.",
    )


def directional_leak(rates: Directions) -> Flag:
    words = {
        "down_right": "diagonally down to the right",
        "down_left": "diagonally down to the left",
    }
    found = (
        f"{rate.estimate:.1%} {words.get(name, name.replace('_', ' '))}"
        for name, rate in rates
        if rate
    )
    return Flag(
        code="directional_leak",
        message=f"The walls leak more in one direction than in another: about {joined(found)}. "
        "The default method allows for that, and the rate is their average. Look for leaks along "
        "the channels that fill the wells.",
    )


def spill(chances: Mapping[str, Estimate]) -> Flag:
    found = (f"{name} ({chance.estimate:.1%} of walls)" for name, chance in chances.items())
    return Flag(
        code="spill",
        message="Positive wells make their neighbours positive in one channel alone: "
        f"{joined(found)}. "
        "Either light spills over in the image, or walls leak and pass only some targets. The "
        "default method corrects the concentrations for it, and its rate counts only walls that "
        "pass everything. Check the focus, the exposure and the threshold, and then the sealing.",
    )


def streaks(line: str, index: int) -> Flag:
    return Flag(
        code="streaks",
        message=f"Whole {line}s differ from those beside them, most of all {line} {index} (counted "
        "from 0). Streaks look like leaks along one direction. Look for a blocked or overfilled "
        "channel, or a scanning fault, and mark those wells invalid.",
    )


def wrong_offset(mirrored: str) -> Flag:
    return Flag(
        code="directional",
        message=f"Neighbours agree more if the {mirrored[4:].replace('-', ' ')} are shifted "
        f"(the lattice {mirrored}). With the wrong ones shifted, the rate reads about a third too "
        "low. Check which they are, counting from 0.",
    )


def linked_targets(pairs: Iterable[tuple[str, str]]) -> Flag:
    return Flag(
        code="linked_targets",
        message=f"{joined(f'{a} with {b}' for a, b in pairs)}: these share wells more often than "
        "chance and leaks explain, as two targets on one molecule or crosstalk do. The default "
        "method allows for it, and does not count it as leaking.",
    )


def exclusive_targets(pairs: Iterable[tuple[str, str]]) -> Flag:
    return Flag(
        code="poor_fit",
        message=f"{joined(f'{a} with {b}' for a, b in pairs)}: these share wells less often than "
        "chance gives. Look for competing reactions, or double positives called as single ones.",
    )


def no_positives(channels: Iterable[str], left_out: bool) -> Flag:
    return Flag(
        code="no_positives",
        message=f"No well is positive in {joined(channels)}{', bar some left out' * left_out}. "
        "That gives an upper bound on the concentration, and says nothing about leaks.",
    )


def saturated(channels: Iterable[str]) -> Flag:
    return Flag(
        code="saturated",
        message=f"All or nearly all wells are positive in {joined(channels)}. That bounds the "
        "concentration mostly from below, and says little about leaks. Dilute the sample.",
    )


def poor_separation(where: str) -> Flag:
    return Flag(
        code="poor_separation",
        message=f"Many calls could have gone either way {where}: the clusters of intensities "
        "overlap, the threshold cuts through one, or it is unclear which is the negative one. The "
        "intervals and the verdict allow for that. Look at the intensities and the threshold.",
    )


def panels_disagree(furthest: Iterable[str]) -> Flag:
    return Flag(
        code="panels_disagree",
        message=f"The panels do not leak at one rate. Furthest out: {joined(furthest)}. "
        "The pooled rate is only an average, so go by each panel's own verdict.",
    )


def panels_differ(panels: Iterable[str]) -> Flag:
    return Flag(
        code="panels_disagree",
        message=f"The panels leak alike, except for {joined(panels)}. The pooled rate is that of "
        "the others. A panel that differs is judged and corrected by its own rate.",
    )


def panels_left_out(panels: Iterable[str]) -> Flag:
    return Flag(
        code="panels_left_out",
        message=f"The pooled rate does not cover {joined(panels)}. See each one's own result.",
    )
