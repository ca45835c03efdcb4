"""Files from a data set on the Hugging Face Hub."""

import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import huggingface_hub
from huggingface_hub.errors import HfHubHTTPError
from huggingface_hub.utils import disable_progress_bars

from viewsphere.support.errors import UserError
from viewsphere.support.progress import progress

_AT_ONCE = 8
#: Seconds before each try. The Hub's client resumes a broken transfer, but gives up on a server's error.
_PAUSES = (0, 2, 10)


def download(repository: str, names: Sequence[str], folder: Path, title: str) -> dict[str, str]:
    """Put each file under its name in `folder`, where it appears only once it is whole. Returns the failures."""

    def fetch(name: str) -> str:
        for pause in _PAUSES:
            time.sleep(pause)
            try:
                huggingface_hub.hf_hub_download(
                    repository, name, repo_type="dataset", local_dir=folder, etag_timeout=30
                )
                return ""
            except Exception as error:  # Its HTTP library's errors pass through, and that library changes.
                if isinstance(error, OSError) and error.errno and error.filename:
                    raise  # The disk's fault, which the next file would meet too.
                cause = error if isinstance(error, HfHubHTTPError) else error.__cause__ or error
                status = cause.response.status_code if isinstance(cause, HfHubHTTPError) else None
                if status in (401, 403):
                    raise UserError(
                        f"The Hub refused access to {repository}. If it is gated, accept its terms at "
                        f"https://huggingface.co/datasets/{repository} and wait for approval. "
                        "Then run `hf auth login`, or set HF_TOKEN to your token."
                    ) from error
                if status == 404:
                    return "the Hub does not have it"
                reason = f"HTTP status {status}" if status else f"{type(cause).__name__}: {cause}"
        return reason

    failures: dict[str, str] = {}
    threads = ThreadPoolExecutor(_AT_ONCE)
    try:
        with disable_progress_bars(), progress(title, len(names)) as advance:
            for name, failure in zip(names, threads.map(fetch, names), strict=True):
                failures |= {name: failure} if failure else {}
                advance(1)
    finally:
        threads.shutdown(cancel_futures=True)
    return failures
