"""The fields of settings models as the keyword options of a function."""

import inspect
from collections.abc import Callable
from functools import wraps
from textwrap import fill
from typing import Any, TypeVar, cast, get_args, get_type_hints

from pydantic import BaseModel

from ..core.errors import InputError

F = TypeVar("F", bound=Callable[..., Any])


def with_options(*models: type[BaseModel]) -> Callable[[F], F]:
    """Spell out a function's ``**options: Unpack[SomeTypedDict]`` for `help`, and refuse others.

    Editors read the TypedDict. The `models` give each of its keys a default for the signature,
    and a description, which takes the place of the docstring's line ``**options``.
    """
    fields = {name: field for model in models for name, field in model.model_fields.items()}

    def decorate(function: F) -> F:
        signature = inspect.signature(function)
        *own, rest = signature.parameters.values()
        options = [
            inspect.Parameter(
                name, inspect.Parameter.KEYWORD_ONLY, default=fields[name].default, annotation=hint
            )
            for name, hint in get_type_hints(*get_args(rest.annotation)).items()
        ]
        names = [parameter.name for parameter in (*options, *own)]

        @wraps(function)
        def checked(*args: Any, **given: Any) -> Any:
            if unknown := [name for name in given if name not in names]:
                raise InputError(
                    f"{unknown[0]}: there is no such option. Choose from {', '.join(names)}"
                )
            return function(*args, **given)

        entries = "\n".join(_entry(option, fields[option.name].description) for option in options)
        checked.__doc__ = (inspect.getdoc(function) or "").replace("\n**options", f"\n{entries}")
        vars(checked)["__signature__"] = signature.replace(parameters=[*own, *options])
        return cast(F, checked)

    return decorate


def _entry(option: inspect.Parameter, description: str | None) -> str:
    kind = "" if option.annotation is Any else f"{inspect.formatannotation(option.annotation)}, "
    text = fill(description or "", 96, initial_indent="    ", subsequent_indent="    ")
    return f"{option.name} : {kind}default {option.default!r}\n{text}"
