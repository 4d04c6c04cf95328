"""The fit's tuned constants, each with the case that needs it.

They were chosen on synthetic chips, so run benchmarks/calibration.py after a change.
A "score" is a normal deviate, and a "share of critical" is a rate over the critical rate.
"""

# The closed forms. These shape weights and starting values alone, never an estimate.

CRITICAL_RATE_EXPONENT = 1.4  # how invalid wells raise the critical rate, by the mean degree
CLUSTER_STEEPNESS = 0.75  # how the mean cluster size takes off near critical
CLUMPING_OF_PAIRS = 4  # agreeing pairs vary more than a Poisson count, by this times the rate
LOCAL_SHORTFALL = 8  # large clusters reach the nearby pairs too, which hides this × rate²
CRITICAL_SHORTFALL = 1.5  # agreement hardly grows near critical, so rough rates there are low
HEAVIEST_WEIGHTING_RATE = 0.15  # weights for higher rates assume clusters of over three wells

# Screening

# The local baseline costs a sound chip only a little precision, so it needs less evidence than
# a flag does.
SCORE_FOR_LOCAL_BASELINE = 2.6
SCORE_FOR_UNEVEN_LOADING = 3.5
# A leak's cluster must not pass for uneven loading, a streak or a rim. These say, as powers of
# the mean cluster size, how far it reaches and how much it adds to a count's variance.
CLUSTER_REACH_EXPONENT = 0.55
LINE_VARIANCE_EXPONENT = 1.2
RIM_VARIANCE_EXPONENT = 1.4
# Clusters that cross between the quarters of a tile add up to this many reaches to its variance.
CROSSING_VARIANCE, CROSSING_EXPONENT = 2.2, -1.3
MAX_UNEVENNESS = 0.4  # a ramp with more relative variance would load its thin end below 0
STREAK_SCORE = 4.7  # for the worst of hundreds of lines in every channel
SHORTEST_LINE = 16  # wells; fewer tell no streak from chance
LINES_BESIDE = 4  # on each side: enough to compare with, and too few for a gradient to show
RIM_SCORE = 4.0  # for each of up to nine rings in every channel
RIM_EXCESS = 1.25  # a large chip shows fainter rims, which move no result
LEAKING_RIM_SCORE = 4.0  # for a rim's wells agreeing with each other, as false positives do not
RIM_DEPTH = 3  # wells
FALSE_PATCH_RISK = 0.003  # for each search, on a sound chip
THINNEST_LIVE_LOADING = 0.75  # of the mean: a dead zone must fall far below this
# Once a chip is known to have dead zones, it takes less to believe in another.
FURTHER_PATCH_LOADING, FURTHER_PATCH_RISK = 0.9, 0.2
FLOODED_SHARE = 0.9  # of the wells positive: more than a usual loading and subcritical leaks give
STRAYS_IN_A_PATCH = 0.15  # of its expected share, that a patch may hold and be plainly empty

# Spots, clumps and regions

THICK_LOADING = 1.2  # of the mean: what uneven loading may reach without showing around a spot
THINNEST_AROUND_A_BUBBLE = 0.9  # likewise
FALSE_BUBBLE_RISK = 0.01  # higher than for patches, since a false one costs only a few wells
LARGEST_SPOT_STEPS = 30  # 16 wells across a square or 21 across a hexagon; dead zones are larger
WAYS_THROUGH_A_WALL = 1.6  # a spot has about (this × its walls per well) ** wells spanning trees
WAYS_INTO_A_CLUMP = 1.4  # a well beside a clump touches about so many of its wells
FALSE_CLUMP_RISK, FURTHER_CLUMP_RISK = 0.005, 0.1  # the second, once the chip is known to have one
LARGEST_SPECK = 9  # wells; a larger clump is taken for a leak...
UNSEEDED_CHANCE = 0.05  # ...unless its wells were this unlikely to hold its other targets too
MOST_IN_SPECKS = 0.01  # of the wells; with more, the specks may be how this chip leaks
# Small clumps are left out as dust where the log likelihood ratio reaches the first figure. From
# the second, the rate's lower limit is taken without them. Five specks of three wells among 2% of
# positives are the hardest case: under 5% of such chips fail, and 2% of leaking ones are flagged.
EVIDENCE_OF_SPECKS, HINT_OF_SPECKS = 5.0, 1.0
# The share of specks with 1, 2, ... wells. It favours small ones, since large ones show anyway.
SIZES_OF_SPECKS = (0, 0.1, 0.3, 0.2, 0.15, 0.1, 0.05, 0.03, 0.02, *[0.01] * 5)
HIGHEST_RATE_WITH_SPECKS = 0.05  # above it, leaks give large clumps freely
MORE_FOR_SEVERAL_DYES = 1.3  # added to the second: dust in all of them shows plainly, if at all
CHANCE_OF_POSSIBLE_SPECK = 0.15  # lower than even, as these only widen the interval
NEGLIGIBLE_DUST = 0.4  # of the interval's reach; clumps that move its limit less get no flag
RARE_ENOUGH_FOR_SPECKS = 0.1  # of the wells; a commoner pattern gives many clumps by chance
HANDFUL_OF_SPECKS = 12  # are looked for on a chip however small
MOST_SPECKS_IN_A_PANEL = 5  # with more, in 3,000 wells, it leaks where the others do not
BORDER_BY_WELL = 0.3  # each further well of a clump adds this share of a lone well's neighbours
ROUGH_TREES, MANY_CLUMPS = 0.8, 5  # leaks may give so many more clumps, where they give so many
CROWDED_SPECKS_RISK = 0.003  # specks that lie closer together are the clusters of a local leak
# That a leak's cluster gains a loop with each further well. Dust has so many times the tries.
SQUARE_LOOP_CHANCE, HEXAGONAL_LOOP_CHANCE, TIGHTER_THAN_LEAKS = 0.15, 0.4, 3
RARE_ENOUGH_FOR_FIBRES = 0.03  # of the wells; more would often touch at their corners by chance
PAIRS_IN_FIBRES = 0.15  # agreeing pairs for each positive; with fewer, no fibre matters
LOCATING_RATE = 0.04  # agreeing pairs are weighted for a region that leaks at least so much
TILES_A_SIDE = 30  # keeps the scan of the usual chip to a few hundredths of its fit
FEWEST_TILES = 6  # fewer do not show how much tiles vary
LEAST_BACKGROUND = 0.002  # with none, one pair on a sparse chip would be a region
REGION_EVIDENCE = 6.0  # beyond the log of the number of tiles: under 0.5% of sound chips get there
REGION_RATIO = 2.0  # to the rest's rate; uneven loading can move a rough rate by less
BETTER_SHAPE = 1.15  # times the rectangles' evidence; following noise seldom gains so much
LARGEST_REGION = 0.75  # of the chip: concentrations come from the rest
HIGHEST_SCANNED_SHARE = 0.8  # of critical: above it, clusters are as large as regions
OUTLINE_ERROR = 0.35  # of the walls that cross it: a thin ring reads so high, and a rim so low
LARGEST_DIRT = 60  # wells within the outline of a curled fibre
THIN_REGION = 0.6  # of a well's neighbours lie within it, as along a fibre
MOSTLY_ONE_CLUSTER = 0.75  # of a region's wells positive; nearby pairs then hide its leaks
MAX_RECTANGLES = 8  # each takes a scan; what is left counts in the rate of the rest
REGION_P_VALUE = 0.005  # a chip with a region leaks at least this surely

# The moments and their simulation

CLASS_WIDTH = 0.3  # patterns whose weights differ by less, in logarithms, are counted together
MAX_BLOCKS = 12  # more would be too thin to hold their clusters
FAR_PAIRS_MOVE_OUT = 0.35  # of critical: above it, clusters reach pairs two or three wells apart
MIN_RUNS = 32  # their noise adds 1.5% to the estimate's error
MIN_RUNS_WITH_SPILL = 25  # adds 2%, and keeps such a chip to about four times the usual fit
MAX_RUNS = 400  # bounds the time of a chip with a handful of positives
VARIANCE_FREEDOM = 150  # degrees of freedom: the simulated error is then good to 6%
TELLING_WELLS_IN_RUNS = 8000  # over all runs, for the rare pairs of a sparse chip to show
RUNS_PER_SLOPE, RUNS_PER_SIDE = 16, 4  # differences on shared random numbers need fewer runs
SAME_VARIANCE_WITHIN = 0.28  # of the way to no leak or to critical
TREE_LIKE = 0.2  # of critical: below it the closed forms come within ROUGH_ERROR of the rate
ROUGH_ERROR = 0.08
LUCKIEST_SCORE = -2.0  # fewer agreeing pairs than this is luck, and earns no tighter bound
LARGE_CLUSTERS = 0.5  # of critical: above it, lone positives say more than agreeing pairs
# Channels that share wells count as evidence as the neighbours' score for a leak rises through
# the first range, and cease to as the two kinds of evidence conflict through the second.
MIXING_LEAK_SCORES = (2.0, 3.5)
MIXING_CONFLICT_SCORES = (2.3, 3.3)

LONGEST_BUBBLE_STEP, LONGEST_SPILL_STEP = 0.01, 0.05  # longer nudges would leave the straight line
LINEAR_STEP_IN_EXTRAS = 0.25  # of the largest; the line then errs by under a hundredth of it
# Bubbles are simulated 3 wells across. For as many blank spots, round ones of 5 wells across need
# half that allowance, and small ragged ones more than all of it. So it is cut, and given an error.
BUBBLE_ALLOWANCE, BUBBLE_ALLOWANCE_ERROR = 0.85, 0.3
NEGATIVE_SPILL_SCORE = 2.0  # a channel without spill falls so far below 0 once in forty times
WIDEST_PANEL_RATE = 0.45  # of critical: past it a small panel's limit comes from a straight line

SAMPLES_PER_CONTROL = 8  # with fewer, the regression's own noise costs over an eighth
ANCHORED_UP_TO = 0.05  # above this rate, runs share too little with those without leaks

# Rare targets

FEWEST_FOR_NORMAL = 100  # positives; from here the instruments' interval is within 1% of exact
RARE_MOLECULES, RARE_SHARE = 20, 0.01  # up to both, molecules are counted as patches

# Checks of the fit. The scores keep the flags on sound chips to about 2% in all.

MISFIT_SCORE = 3.3
CLEAR_MISFIT_SCORE = 3.8  # for counts with long tails
OVERLAP_SCORE = 3.6  # there are up to 28 pairs of channels
MIRROR_LOG_ODDS = 3.0  # twenty to one for the other hexagonal offset...
MIRROR_P_VALUE = 0.3  # ...which is tried only where there is some sign of a leak
PLAIN_OFFSET_SCORE = 20  # with a leak so clear, the wrong one makes directions differ by 7 errors
OTHER_LATTICE_LOG_ODDS = 4.0  # where each direction has a rate of its own
STREAK_SHARE, FAR_STREAK_SCORE = 0.1, 2.5  # of the neighbours' agreement, left a few wells on
# A false alarm of spill costs a sparse chip most of its precision, so it is kept to about 0.3%.
SCORE_FOR_SPILL, SCORE_FOR_SPILL_IN_ONE = 3.1, 3.4
PAIRS_AGAINST_SPILL = 12  # joined in two channels; the lack of fewer would seldom reach that score
PARTIAL_LEAK_SCORE = 1.7  # for fewer walls that pass three channels than two
PLAIN_SPILL = 3.0  # so far beyond those, the fit without spill need not be finished
SCORE_FOR_BUBBLES = 2.5  # lower, since bubbles that are missed can fail a sound chip
SHORT_OF_SHOWN = 1.1  # so far below either score is a hint, as on one sound chip in eight
FAINT_LEAK = 0.6  # its lower limit over its estimate: within five standard errors of 0
PLAUSIBLE_BUBBLES = 0.007  # for each well: they cover about 5% of a chip
PLAUSIBLE_SPILL = 0.05  # more counts only as a hint, unless it is clear
NEGLIGIBLE_SPILL, NEGLIGIBLE_BUBBLES = 0.001, 1e-4  # these move a concentration by under 0.5%
# A large chip shows the slightest departure from the model, so one must also be big enough to
# matter: beside the rate, or as a share of all wells or of the rarer channel's.
MISFIT_SHARE_OF_RATE, NEGLIGIBLE_RATE = 0.1, 3e-4
FEWEST_TELLING_PAIRS = 3  # on a sparse chip, one stray pair can be many standard errors
SHARE_IN_SPOTS = 3e-4
LINKED_SHARE, EXCLUSIVE_SHARE = 0.02, 0.1
MAX_LINKED_SPECIES = 12  # each costs simulations of its own
# Just short of critical, upper limits prove too low. A rate above the first share is flagged
# where its limit passes the second; one above the second has no limit if so many times its
# interval's reach would pass critical.
HIGH_SHARE_OF_CRITICAL, NEAR_SHARE_OF_CRITICAL = 0.6, 0.85
REACHES_TO_CRITICAL = 4
NEARLY_SATURATED = 0.995  # of the wells positive: about 5 copies a well

# Plates

PANELS_DISAGREE_P_VALUE = 0.002  # for all panels together; a false alarm miscorrects one by 15%
SUSPECT_P_VALUE = 0.05  # likewise, for naming a panel that may differ
LARGEST_SMALL_PANEL = 3000  # wells; a larger one is cut into blocks, and is also fitted alone
CLOSER_LOOK_P_VALUE = 0.3  # so is a small one whose rate stands out so far, or that fails a check
ROUGH_TAILS = 10  # with the plate's few runs, a panel's far tail may be so many times too thin
OWN_EXTRAS_SCORE = 4.5  # a panel so far from the plate's spill or bubbles is corrected by itself
