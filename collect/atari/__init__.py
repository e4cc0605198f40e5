"""Atari games: the emulator, what is known of each game, and the agents that play them."""
