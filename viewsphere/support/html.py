"""Self-contained HTML pages, in which users' text stays text."""

import base64
import io
from pathlib import Path
from typing import Any

import jinja2
import matplotlib
from matplotlib.figure import Figure
from PIL import Image

from viewsphere.support.files import write_bytes

#: For `matplotlib.rc_context`. A name with dollar signs must not be read as a formula.
PLOT_STYLE: dict[Any, Any] = {"text.parse_math": False, "axes.spines.top": False, "axes.spines.right": False}


def write_page(path: Path, template: str, **values: Any) -> None:
    pages = jinja2.Environment(
        loader=jinja2.PackageLoader("viewsphere"), autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True
    )
    pages.filters |= {"embed": _embed, "percent": percent}
    write_bytes(path, pages.get_template(template).render(**values).encode(errors="replace"))


def percent(share: float | None) -> str:
    return "-" if share is None else f"{100 * share:.1f}"


def _embed(picture: Figure | Image.Image | bytes) -> str:
    """Bytes are those of a JPEG."""
    data = io.BytesIO()
    if isinstance(picture, bytes):
        data.write(picture)
    elif isinstance(picture, Figure):
        with matplotlib.rc_context(PLOT_STYLE):
            picture.savefig(data, format="png", dpi=130)
    else:
        picture.save(data, "jpeg", quality=92)
    kind = "png" if isinstance(picture, Figure) else "jpeg"
    return f"data:image/{kind};base64,{base64.b64encode(data.getvalue()).decode()}"
