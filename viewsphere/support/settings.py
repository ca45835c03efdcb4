"""The base of all settings: one declaration serves Python, the command line and study files."""

from typing import Annotated, Any, Literal, get_origin

from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError, model_validator

from viewsphere.support.errors import UserError, unknown

Device = Literal["auto", "cpu", "gpu"]


def _split(value: Any) -> Any:
    items = [value] if isinstance(value, str) else value
    if not isinstance(items, list | tuple | set):
        return value
    return tuple(dict.fromkeys(part.strip().lower() for item in items for part in str(item).split(",") if part.strip()))


#: Lets a tuple of names also be given as "a,b".
CommaList = BeforeValidator(_split)
Names = Annotated[tuple[str, ...], CommaList]


def setting_name(key: str) -> str:
    return key.strip().lower().replace("-", "_")


class Settings(BaseModel):
    model_config = ConfigDict(
        frozen=True, use_attribute_docstrings=True, allow_inf_nan=False, str_strip_whitespace=True, defer_build=True
    )

    @classmethod
    def __pydantic_init_subclass__(cls, **options: Any) -> None:
        """So that `help` lists the settings."""
        lines = (f"{name}: {' '.join((field.description or '').split())}" for name, field in cls.model_fields.items())
        cls.__doc__ = "\n".join([cls.__doc__ or "The settings, by keyword.", "", *lines])

    def __init__(self, **values: Any) -> None:
        try:
            super().__init__(**values)
        except ValidationError as error:
            problems = (f"{'.'.join(map(str, e['loc']))}: {e['msg']}" if e["loc"] else e["msg"] for e in error.errors())
            raise UserError("; ".join(problems).replace("Value error, ", "") + ".") from None

    @model_validator(mode="before")
    @classmethod
    def _as_people_type(cls, values: Any) -> Any:
        """Accept `Per-Scene` for `per_scene` and `PNG` for `png`, and refuse a name that means nothing."""
        if not isinstance(values, dict):
            return values
        tidy = {}
        for key, value in values.items():
            name = setting_name(key)
            if name not in cls.model_fields:
                raise unknown("setting", key, cls.model_fields)
            if name in tidy:
                raise UserError(f"The setting {name!r} is given twice.")
            is_choice = get_origin(cls.model_fields[name].annotation) is Literal and isinstance(value, str)
            tidy[name] = value.strip().lower() if is_choice else value
        return tidy

    def but(self, **changes: Any) -> Any:
        """A checked copy with some values changed."""
        return type(self)(**{name: getattr(self, name) for name in self.model_fields_set} | changes)
