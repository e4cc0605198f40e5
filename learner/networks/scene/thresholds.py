"""Every tuned number of the scene network. A run stores them beside its weights."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Thresholds:
    """Lengths are in pixels, and colours in levels of 255."""

    # Reading a frame. A run of format 1 stores none, and `migrations.py` gives it its own.
    tolerance: int = 24
    """Two colours within this are the same. Below it lies codec noise."""
    context: int = 13
    """The side of the square in which a pixel sees the shape that it is part of."""
    hidden: int = 32
    """The width of the detector's layers."""
    most_voters: int = 1024
    """In a frame. Beyond it only some foreground pixels vote, which bounds the memory."""
    outvoted: float = 2.0
    """A pixel's logit for a sprite may be this far below its best. With no such limit, a hidden
    ball is found on the paddle."""
    least_seen: float = 0.15
    """A sprite with less of its area is absent. A few stray votes would put it anywhere."""
    template_change: float = 30.0
    """A part's change counts as a move this long, or rare changes lose the heads to the ball."""

    # The cost of training.
    sample: int = 2048
    """Pairs that the initialisation sees. With fewer, a digit's rarer templates are missed."""
    longest_side: int = 256
    """Larger frames are shrunk, which bounds the memory."""
    detector_steps: int = 400
    """With fewer, the detector misses sprites that touch."""
    detector_batch: int = 32
    """Frames in each of those steps."""
    detector_rate: float = 1e-2
    """The learning rate at the first of them."""
    voting_cost: int = 300
    """A sprite's votes can take as long as painting this many pixels."""
    affordable: int = 6000
    """Painted pixels in a frame. More would take over ten minutes, so they divide the batch."""
    most_sprites: int = 24
    """Each adds to the time of a step."""
    most_painted: int = 20_000
    """Pixels in all the sprites' windows. Beyond it the largest sprites are dropped."""

    # The background.
    median_frames: int = 200
    """A median of more frames is slower and no better."""
    uncovered: float = 0.03
    """The share of frames in which a pixel must show what lies behind it. Less is a flash."""
    widespread: float = 4.0
    """Times the area of the colour in front. With less, a sprite replaces a fine background."""
    shifting: float = 0.3
    """A small piece of the median of which this share is uncovered at times is a thing."""

    # Blobs, and which of them are alike.
    largest_blob: int = 64
    """On a side. A larger blob is scenery."""
    large_area: int = 512
    """Pixels of one colour. More are a wall or a room, and no thing that stands in front."""
    most_blobs: int = 100
    """In a frame, the largest. Following them takes time as their square."""
    pure: float = 0.15
    """A colour is a thing by itself if this share of its pixels lies in blobs of no other."""
    unclear: float = 0.25
    """A blob's move counts only if less of its outline is unclear, or textures become sprites."""
    surroundings: int = 3
    """A blob lies in a clutter if more foreground than its own is this near its box."""
    same_colour: int = 40
    """Blobs whose mean colours are closer have the same colour."""
    same_shape: float = 0.25
    """Blobs whose log width, height and area are closer have the same shape."""
    growth: float = 1.4
    """A blob that is this many times as wide or high as a sprite is something else."""
    least_shown: float = 0.2
    """A blob with less of a sprite's area is not that sprite partly hidden."""

    # Which blobs are sprites.
    reach: int = 32
    """Twins further apart in two frames are different things."""
    lane_gap: int = 14
    """A gap in a kind's positions that is wider than this may part two lanes."""
    lane_gap_extents: float = 1.5
    """It must also be this many times the kind's extent."""
    rarest_kind: int = 6
    """Sightings in motion. Fewer are chance likenesses."""
    alone: float = 0.6
    """If less of a kind's blobs are the only one in their frame, there are many of that kind."""
    unrivalled: float = 0.85
    """The same for blobs that may be it half hidden. With less, a shot passes for the gun."""
    most_copies: int = 6
    """Sprites for one kind. A kind with twice as many in a frame is a texture."""
    attached: float = 0.8
    """A kind that touches a larger sprite in this share of its sightings is a piece of it."""
    together: float = 0.2
    """Kinds that meet in less than this share of what chance gives may be one sprite."""
    rarest_sprite: float = 0.015
    """The share of pairs in which a sprite must move."""
    lasting: float = 0.5
    """The share of its sightings in which it must be seen in the pair's other frame too."""
    fewest_places: int = 8
    """A thing that jumps among fewer, as a tree does from room to room, is left to the parts."""
    travel: int = 4
    """A thing that ranges less than this beyond `travel_extents` only flickers in place."""
    travel_extents: float = 0.5
    """Times its extent."""
    outliers: float = 2.0
    """The percentage of extents and positions, at each end, that come from merged blobs."""
    fixed_range: float = 1.0
    """A sprite that ranges no further along an axis is fixed there, or its unit would wobble."""
    tint_sightings: int = 3
    """A row's tint is the median of this many nearest sightings, since one may be merged."""

    # A formation.
    formation_colours: int = 4
    """It is looked for among the colours that change most."""
    fewest_members: int = 8
    """Fewer are left to be sprites."""
    most_poses: int = 4
    """Frames of its animation. Each adds to the time of a frame."""
    member_shown: float = 0.7
    """A member is there if this share of its pixels is, since shots cross it."""
    formation_error: float = 0.25
    """If more of its colour's pixels are drawn wrongly, the things do not march in step."""

    # Parts.
    most_parts: int = 256
    """Those that save the least error are dropped."""
    own_colour: float = 0.5
    """A colour is kept out of the templates if more than this share of it is a sprite's."""
    most_templates: int = 24
    """A region with more is several parts."""
    rarest_template: int = 3
    """Sightings. Fewer are something passing through."""
    explained: float = 0.99
    """A region whose templates explain less of its sightings is cut further."""
    margin: int = 4
    """A region's pieces, such as a row of icons, may lie twice as far apart."""
    disagreement: float = 0.01
    """Neighbouring pixels of one part differ in at most this share of the frames."""
    disagreement_shown: float = 0.25
    """And in at most this share of those in which either is foreground."""
    tile: int = 12
    """The side of the pieces into which a region is cut when all else fails."""
    smallest_part: int = 12
    """Pixels. Smaller regions wait for the tiles, which join them."""
    smallest_tile: int = 4
    """Pixels. A smaller piece is not worth a unit."""
    restless: float = 0.8
    """A region that is still in less of the pairs takes its templates from all of them."""
    spoilt_share: float = 1 / 32
    """Noise may spoil this share of a sighting's pixels."""
    most_spoilt: int = 3
    """But no more pixels than this, or two digits would pass for one."""
