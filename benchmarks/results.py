"""What a section yields, and whether it meets the project's target."""

from dataclasses import dataclass

from benchmarks.timing import fastest

NEAR_THE_FLOOR = 1.25  # Within this factor of the floor, there is little left to gain.


@dataclass(kw_only=True)
class Comparison:
    """Our time and a peer's for one work. All times are in seconds."""

    work: str  # names the row of the table
    column: str = ""  # names the column, if the table has several results in a row
    our_time: float
    peer: str
    peer_time: float
    floor_time: float | None = None  # the time that it takes only to read the input and write the output
    needed_speedup: float | None  # None if there is no target

    @classmethod
    def against_fastest(cls, times, *, work, column="", needed_speedup):
        """Compare the time named "ours" with the fastest of the others. One named "floor" is not a peer."""
        peer_times = dict(times)
        our_time = peer_times.pop("ours")
        floor_time = peer_times.pop("floor", None)
        peer = fastest(peer_times)
        return cls(
            work=work,
            column=column,
            our_time=our_time,
            peer=peer,
            peer_time=peer_times[peer],
            floor_time=floor_time,
            needed_speedup=needed_speedup,
        )

    @property
    def speedup(self):
        return self.peer_time / self.our_time

    @property
    def time_over_floor(self):
        return self.our_time / self.floor_time

    @property
    def holds(self):
        """Whether the target is met. A target of beating the peer is also met by a time near the floor."""
        if self.needed_speedup is None or self.speedup >= self.needed_speedup:
            return True
        if self.needed_speedup <= 1 or self.floor_time is None:
            return False
        return self.time_over_floor <= NEAR_THE_FLOOR

    def __str__(self):
        text = f"{self.work} | {self.column} | {self.our_time * 1e3:.4g} ms, {self.speedup:.2f}x {self.peer}"
        if self.floor_time is not None:
            text += f", {self.time_over_floor:.2f}x the floor"
        if not self.holds:
            text += "  MISSED"
        return text


@dataclass(kw_only=True)
class Footprint:
    """The time and the peak memory of one job. Memory is in bytes."""

    work: str
    seconds: float
    peak_memory: int
    memory_limit: float | None = None  # None if there is no target

    @property
    def holds(self):
        return self.memory_limit is None or self.peak_memory < self.memory_limit

    def __str__(self):
        text = f"{self.work} | {self.seconds:.2f} s, {self.peak_memory / 1e6:.0f} MB"
        if not self.holds:
            text += "  MISSED"
        return text
