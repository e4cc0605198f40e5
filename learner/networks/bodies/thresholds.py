"""Every tuned number of the body network. A run stores them beside its weights."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Thresholds:
    """Colours are in levels of 255. A pixel's strength is its contrast with the background."""

    # The sample.
    longest_side: int = 512
    """Larger frames are shrunk, which bounds the time that a frame takes."""
    sample_frames: int = 3000
    """With fewer, rare postures are drawn badly."""
    sample_bytes: int = 2**29
    """Large frames make the sample smaller."""
    sample_runs: int = 64
    """The sample comes from this many places, so that things are seen all over the scene."""
    still_frames: int = 200
    """Of the sample, those that give the background and its usual range."""
    census_frames: int = 1000
    """Of the sample, those in which things are counted."""

    # The background and the light.
    headroom: int = 32
    """Added to the room that a pixel has to darken or lighten, or noise on black is strong."""
    light_pixels: int = 600
    """Pixels that measure a frame's light."""
    light_contrast: float = 30.0
    """A background with less contrast cannot tell a gain from an offset, and gets a gain."""
    least_light: float = 1.5
    """A smaller change of light is left alone."""
    slow_light: float = 0.05
    """Light whose squared step is over this share of its variance is flicker, and gets no unit."""
    noise_deviations: float = 3.0
    """A pixel within this many deviations of the noise is background."""
    least_contrast: int = 4
    """So is one within this many levels, which is a codec's shimmer."""
    usual_range: float = 0.02
    """A pixel's range leaves out this share of frames at each end. It hides lamps and glints."""
    ghost_edges: float = 2.0
    """A blob whose outline is this much sharper in the background is a thing that has left."""
    extreme: float = 0.04
    """A pixel is found bare if it is so in this share of the frames."""
    ghost_rounds: int = 3
    """A thing that shifted as it rested leaves the background a piece at a time."""
    rare_polarity: float = 0.1
    """If less of the things is lighter than the background, or darker, such pixels are ignored."""

    # Blobs.
    faint: float = 0.25
    """Of the things' usual strength. Above it a pixel is in a blob; shadows lie below."""
    core: float = 0.6
    """Of a blob's greatest strength. Only pixels above it give the pose."""
    piece: float = 0.8
    """Of the same. A piece of the core that stays below it is a reflection or a shadow."""
    edge: float = 0.3
    """The core's edge is soft over this share of its threshold, or positions would jitter."""
    blur: float = 0.3
    """Of a thing's width. Blurring by this much takes tails and legs out of the core."""
    least_area: float = 2.0
    """Pixels. A smaller blob is noise."""
    most_blobs: int = 96
    """In a frame, the largest."""

    # Which blobs are things, and how many there are.
    same_area: float = 1.6
    """Blobs whose areas and elongations are within this ratio may be the same thing."""
    same_colour: int = 48
    """If their colours are also this close."""
    least_move: float = 0.5
    """Pixels. A smaller shift is a change of outline."""
    longest_jump: float = 8.0
    """Times its length. Blobs further apart in two frames are not one thing."""
    fewest_places: int = 4
    """A kind of blob that moves in fewer places, half its size apart, is part of the scenery."""
    major: float = 0.6
    """A blob with less of the usual area or strength counts only when far from larger ones."""
    fixture: float = 0.02
    """A blob that appears from nowhere, and is in that place in this share of frames, is a lamp."""
    steady_fixture: float = 0.95
    """If this share of the blobs near that place are exactly in it."""
    minor: float = 0.05
    """A blob with less of the usual area never counts."""
    major_share: float = 0.03
    """There are as many things as are seen apart in this share of the frames."""
    minor_share: float = 0.3
    """The same with small or faint ones, which may be reflections and tips of tails."""
    most_things: int = 48
    """Each adds to the time of a frame and of a step."""
    elongated: float = 1.25
    """The axis of a thing whose length is less than this times its width is noise."""
    least_turn: float = 0.15
    """Radians. A thing whose axis deviates less does not turn."""

    # Following things from frame to frame.
    least_fill: float = 0.3
    """A thing appears only in a blob that has this share of its area to spare."""
    nearness: float = 0.5
    """Being where it was expected counts as this much area, so a thing survives an overlap."""
    sharing: float = 0.8
    """Area in another thing's blob counts this much, so a thing prefers a blob of its own."""
    misfit: float = 0.2
    """The price of a difference of 1 in log length or log width."""
    trust_decay: float = 0.98
    """For each frame in which a thing is unseen. Without it, a lost one rides on its neighbour."""
    velocity_gain: float = 0.5
    """How fast the expected velocity follows the steps. It is halved while things touch."""
    split_pixels: int = 400
    """Of a blob that holds several things. More are slower and no better."""
    split_rounds: int = 6
    """With fewer, the things' ellipses have not settled."""
    split_loyalty: float = 0.05
    """A new split of a blob must cover this much more of it than the expected one does."""
    neighbours: float = 0.75
    """Two frames are a sequence if this share of the things is within reach of where it was."""
    reach_steps: float = 2.0
    """The reach is this many of the longest usual steps, and at least half a thing's length."""

    # Head or tail, and who is who. Evidence and prices are log odds.
    most_evidence: float = 3.0
    """From one frame. Neighbouring frames err alike, so none may be sure."""
    touching_evidence: float = 0.3
    """Evidence counts this much while things touch."""
    flip_price: float = 60.0
    """Of turning head to tail between two frames. Lower, a reflection passes for a tail."""
    motion_evidence: float = 0.7
    """That a thing which moves at its usual speed moves head first."""
    exchange_price: float = 100.0
    """The most that two things pay to exchange identities, however far apart they are."""
    lag: int = 256
    """Later frames that are seen before a frame's heads and identities are settled."""
    components: int = 24
    """Principal components that tell things apart. More would learn the sample by heart."""
    head_components: int = 12
    """The same for the head. With more, wrong labels in one corner confirm themselves."""
    motion_vote: float = 0.1
    """Motion's weight beside the pictures' in choosing labels. Animals also back and sidle."""
    rounds: int = 6
    """Of labelling the sample and fitting the labels."""
    least_difference: float = 0.01
    """Of a thing's picture. Less than this is not evidence of anything."""
    separable: float = 4.5
    """Things whose appearances are fewer deviations apart are look-alikes."""

    # Pictures.
    picture_values: int = 20_000
    """In the pictures of all things together. More make a frame slower, and fewer blur it."""
    least_picture: int = 24
    """Pixels on a side, however many things there are."""
    appendages: float = 1.5
    """Tails and wings reach this far, in units of a thing's length less its width."""
    opaque: float = 0.6
    """Of the things' usual strength. A pixel above it hides the background."""
    zoom: float = 2.0
    """A thing's length changes by at most this factor either way."""
    faded: float = 0.25
    """Below this size a thing is drawn fainter, down to nothing at 0."""
    most_shapes: int = 48
    """Shape units of all things together. Each needs a head."""
    well_drawn: float = 0.3
    """A thing gets shape units until its error is this share of that of repeating the frame."""
    steady_shape: float = 0.4
    """A change of shape that correlates less between neighbouring frames is noise."""
    part_pairs: int = 512
    """Pairs in which to find parts of the scenery, such as a lamp."""
    clean_part: float = 0.02
    """A part whose templates leave more of its variance is a shadow or noise, and gets no unit."""
    restless_part: float = 0.1
    """Nor does one that changes in more of the pairs, which is flicker."""
    certain_change: float = 0.25
    """To the gate, this share of a usual step is a certain change, and so is a pixel."""
    most_heads: int = 128
    """Each adds to the time of a step."""
