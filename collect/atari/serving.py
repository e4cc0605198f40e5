"""The moves that are made for the agent: a random opening, and the serves."""

from collect.atari.emulator import Emulator

# In emulator frames. Games start alike and agents are greedy, so without these games would repeat.
OPENING = (192, 256)  # outlasts the start-up animations that ignore the joystick
PAUSE = (32, 128)  # before each serve, in a game that waits for one


class Server:
    """Plays the opening of one game and serves after each lost life, which agents fail to do."""

    def __init__(self, emulator: Emulator) -> None:
        self.emulator, self.waiting = emulator, emulator.game.waiting
        names = emulator.action_names
        self.fire = names.index("FIRE") if "FIRE" in names else None
        self.moves = [i for i, name in enumerate(names) if not (self.waiting and "FIRE" in name)]
        self.lives = emulator.ale.lives()
        self.serve_at: int | None = int(emulator.rng.integers(*PAUSE if self.waiting else OPENING))

    def action(self) -> int | None:
        """The next action, or None when it is the agent's turn."""
        emulator = self.emulator
        lives, self.lives = self.lives, emulator.ale.lives()
        if self.lives < lives:
            pause = int(emulator.rng.integers(*PAUSE)) if self.waiting else 0
            self.serve_at = emulator.frames + pause
        if self.serve_at is None:
            return self.fire if self.waiting and self.waiting(emulator.ram) else None
        if emulator.frames < self.serve_at:
            return self.moves[emulator.rng.integers(len(self.moves))]
        self.serve_at = None
        return self.fire
