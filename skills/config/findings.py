"""What is measured of an environment before any default is chosen."""

from typing import Any, NamedTuple


class Body(NamedTuple):
    """Something that travels: its position goes on for ever."""

    period: float | None  # seconds a step
    topples: bool  # whether it falls with its actions at rest
    noise: float  # the most exploration noise, in half action ranges, under which it mostly stays up
    free: bool = False  # whether it can turn and tilt every way
    is_model: bool = False  # whether it is a user's MJCF
    top_speed: float = 0


class Dynamics(NamedTuple):
    """What random actions show of an environment that has no preset."""

    names: list[str]  # of the columns
    features: Any  # those that suit it
    hidden: list[int]  # columns that no action changes, those measured from them, and a travelling body's position
    seen: int  # how many are left
    time_limit: int
    steps_per_second: int  # rounded down to a power of four, so that it repeats
    flailing: list[int] = []  # columns that an action changes at once, where others follow smoothly
    rarely_moves: bool = False  # whether the features mostly stay put, as an object does
    lifetime: int | None = None  # steps until random actions make it fall, if they mostly do
    travels: bool = False  # whether the features go on for ever
    body: Body | None = None


class Task(NamedTuple):
    """What random actions show of a controller's task."""

    time_limit: int
    steps_per_second: int
    actions: int
    is_goal: bool = False  # whether it observes achieved_goal and desired_goal
    lifetime: int | None = None


class Fit(NamedTuple):
    """How a library suits a task."""

    travels: bool = False  # whether its skills differ by where a body goes
    period: float | None = None  # seconds a step
    takes_goal: bool = False  # whether the task's goal is a command of its network
    unneeded: list[int] = []  # the task's columns that follow from a body's pose and speeds, such as contact forces
    limbs: list[int] = []  # and those of a free body's hinges


class Survey(NamedTuple):
    name: str
    position: list[set[str]]  # for each axis, every spelling of its column
    dynamics: Dynamics | None = None
