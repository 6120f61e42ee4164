"""What to recognise: the words, the clip length and the share of the two extra classes."""

from pydantic import Field

from tcresnet.settings import Settings
from tcresnet.units import Percent, Seconds, to_samples

SILENCE = "_silence_"
UNKNOWN = "_unknown_"


class Task(Settings):
    # None takes the ten commands of Speech Commands, or every word of another corpus.
    words: tuple[str, ...] | None = None
    clip_seconds: Seconds = Field(1.0, ge=0.25, le=10)
    unknown_percent: Percent = Field(10.0, ge=0, le=1000)
    silence_percent: Percent = Field(10.0, ge=0, le=1000)

    @property
    def clip_samples(self) -> int:
        return to_samples(self.clip_seconds)
