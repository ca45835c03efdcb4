"""Checking what a public function is called with, so that a slip is named and not met deep inside."""

import functools
import inspect
import os
from collections.abc import Callable
from typing import Any, get_args

from viewsphere.support.errors import UserError
from viewsphere.support.settings import Settings


@functools.cache
def checking(function: Callable[..., Any]) -> Callable[..., Any]:
    """The function, taking a dict wherever it takes settings."""
    signature = inspect.signature(function)

    @functools.wraps(function)
    def checked(*arguments: Any, **options: Any) -> Any:
        call = signature.bind(*arguments, **options)
        for name, value in call.arguments.items():
            call.arguments[name] = _fitted(
                f"{function.__name__}'s {name}", signature.parameters[name].annotation, value
            )
        return function(*call.args, **call.kwargs)

    return checked


def _fitted(name: str, annotation: Any, value: Any) -> Any:
    kinds = get_args(annotation) or (annotation,)
    wanted = next((kind for kind in kinds if inspect.isclass(kind) and issubclass(kind, Settings)), None)
    if wanted and isinstance(value, dict):
        return wanted(**value)
    is_allowed = type(value) in kinds or (str in kinds and isinstance(value, str | os.PathLike))
    if (wanted or isinstance(value, Settings)) and not is_allowed:
        raise UserError(f"{name} must be {wanted.__name__ if wanted else 'a path'}, and not {type(value).__name__}.")
    return value
