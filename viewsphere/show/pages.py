"""`show`: write the page that suits a folder."""

from pathlib import Path

from viewsphere.assets.catalog import CATALOG
from viewsphere.shards.layout import DESCRIPTION
from viewsphere.show.assets_page import write_assets_pages
from viewsphere.show.dataset_page import write_dataset_page
from viewsphere.support.errors import UserError
from viewsphere.support.files import StrPath


def show_page(path: StrPath, out: StrPath | None = None, *, workers: int | None = None) -> Path:
    """Write a page of pictures of prepared assets or a data set. Returns the page's path."""
    folder = Path(path)
    page = Path(out or folder)
    page = page if page.suffix.lower() in (".html", ".htm") else page / "show.html"
    if (folder / CATALOG).is_file():
        write_assets_pages(folder, page, workers)
    elif (folder / DESCRIPTION).is_file():
        write_dataset_page(folder, page)
    elif (folder / "report.html").is_file():
        return folder / "report.html"
    else:
        raise UserError(f"{folder} holds neither prepared assets nor a data set.")
    return page
