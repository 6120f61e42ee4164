"""What a measurement gives: one record for each model, device and set of options."""

from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator


class Frozen(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)


class OperatorTime(Frozen):
    """One node of the graph, from a separate run with the profiler on."""

    type: str
    name: str
    mean_us: float


class LatencyRecord(Frozen):
    """Either a time (`mean_us`) or, from an emulated core, a count (`instructions`). Never both."""

    format_version: Literal[1] = 1
    model: str
    sha256: str  # of the file that was timed
    bytes: int

    device: str  # an adb serial, HOST:PORT, "host" or "cortex-a53"
    kind: Literal["phone", "host", "emulated"]
    product: str | None = None  # such as "Pixel 8"
    chip: str | None = None
    system: str | None = None  # such as "Android 14"
    core: int | None = None  # None where the system cannot pin
    core_type: str | None = None  # such as "little Cortex-A55 1.80 GHz"
    tool: str  # what ran the model
    tool_sha256: str | None = None
    delegate: str  # "xnnpack", or "none" for the built-in kernels

    runs: int = Field(ge=1)  # in each round
    rounds: int = Field(1, ge=1)
    mean_us: float | None = Field(None, gt=0)  # over all rounds
    std_us: float | None = None  # between single runs
    min_us: float | None = None
    round_means_us: tuple[float, ...] | None = None  # these two need two rounds or more
    interval_us: tuple[float, float] | None = None  # 95%, Student's t over the rounds' means
    instructions: int | None = Field(None, gt=0)  # for one inference

    governor: str | None = None
    temperature_before_c: float | None = None
    temperature_after_c: float | None = None
    throttled: bool | None = None  # None where the device does not say
    peak_memory_mb: float | None = None
    operators: tuple[OperatorTime, ...] | None = None

    @model_validator(mode="after")
    def _check_figure(self) -> Self:
        emulated = self.kind == "emulated"
        if (self.instructions is not None) != emulated or (self.mean_us is None) != emulated:
            raise ValueError("an emulated core gives instructions, any other device mean_us")
        return self

    @property
    def cost(self) -> float:
        """Microseconds or instructions, whichever the record has."""
        return self.mean_us or self.instructions or 0

    @property
    def conditions(self) -> tuple[str | None, ...]:
        """Costs can be compared only if these are equal. Two phones of one make will do."""
        tool = self.tool if self.kind == "phone" else None  # elsewhere only its version differs
        return (self.kind, self.product, self.chip, self.core_type, self.delegate, tool)
