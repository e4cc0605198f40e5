"""The F1 that Anand et al. (2019) report, for 256 features of a convolutional network."""

Scores = dict[str, float]

RANDOM_PLAY = {  # ST-DIM, and the supervised encoder
    "asteroids": (0.49, 0.52),
    "berzerk": (0.53, 0.68),
    "bowling": (0.96, 0.95),
    "boxing": (0.58, 0.83),
    "breakout": (0.88, 0.94),
    "demon_attack": (0.69, 0.83),
    "freeway": (0.81, 0.98),
    "frostbite": (0.75, 0.85),
    "hero": (0.93, 0.98),
    "montezuma_revenge": (0.78, 0.87),
    "ms_pacman": (0.72, 0.87),
    "pitfall": (0.60, 0.83),
    "pong": (0.81, 0.87),
    "private_eye": (0.91, 0.97),
    "qbert": (0.73, 0.76),
    "riverraid": (0.36, 0.57),
    "seaquest": (0.67, 0.85),
    "space_invaders": (0.57, 0.75),
    "tennis": (0.60, 0.81),
    "venture": (0.58, 0.68),
    "video_pinball": (0.61, 0.82),
    "yars_revenge": (0.42, 0.74),
}
BREAKOUT_PPO = {
    method: dict(zip(["all", "player_x", "ball_x", "ball_y"], row, strict=True))
    for method, row in {
        "Random CNN": (0.34, 0.34, 0.01, 0.01),
        "VAE": (0.59, 0.70, 0.01, 0.01),
        "CPC": (0.55, 0.57, 0.20, 0.19),
        "ST-DIM": (0.66, 0.81, 0.34, 0.27),
        "Supervised": (0.87, 0.96, 0.56, 0.52),
    }.items()
}


def nearest(game: str, random_play: bool) -> tuple[str, dict[str, Scores]]:
    """The published play that is most like ours, and each method's scores on it."""
    if game == "breakout" and not random_play:
        return "a trained PPO agent's play", BREAKOUT_PPO
    st_dim, supervised = RANDOM_PLAY[game]
    return "random play", {"ST-DIM": {"all": st_dim}, "Supervised": {"all": supervised}}
