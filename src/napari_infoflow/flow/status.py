"""Why a window has a vector, or has none."""

from enum import IntEnum

import numpy as np


class Status(IntEnum):
    """The state of one window in one pair of frames. Only measured windows have a velocity."""

    MEASURED = 0
    EMPTY = 1  # nothing to follow
    MASKED = 2  # outside the mask, or mostly missing pixels
    REJECTED = 3  # something is there, but it was not found again reliably


STATUS_ATTRS = {
    "flag_values": np.array(list(Status), np.int8),
    "flag_meanings": " ".join(status.name.lower() for status in Status),
}
