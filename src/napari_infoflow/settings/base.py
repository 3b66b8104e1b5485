"""What the settings of all sections have in common."""

from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from ..core.errors import InputError
from ..core.units import parse_time

_EXTRA = "Extra inputs are not permitted"

# A time, which may be typed with its unit: "30 min".
Seconds = Annotated[float, BeforeValidator(lambda t: parse_time(t) if isinstance(t, str) else t)]


class SettingsModel(BaseModel):
    """One section's settings: the single source of its defaults, limits, labels and tooltips."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    def __init__(self, /, **values: Any) -> None:
        try:
            super().__init__(**values)
        except ValidationError as error:
            unknown = f"there is no such option. Choose from {', '.join(type(self).model_fields)}"
            causes = (
                f"{'.'.join(map(str, problem['loc'])) or 'Settings'}: "
                f"{problem['msg'].removeprefix('Value error, ').replace(_EXTRA, unknown)}"
                for problem in error.errors()
            )
            raise InputError("; ".join(causes)) from None


def option(
    default: Any, label: str, tooltip: str, *, essential: bool = False, **limits: Any
) -> Any:
    """A setting. Widgets show the essential ones first, and fold the rest away."""
    extra: dict[str, Any] = {"essential": essential}
    return Field(default, title=label, description=tooltip, json_schema_extra=extra, **limits)
