"""`download`: fetch, verify and extract a public dataset."""

from pathlib import Path

from filelock import FileLock

from ..config.options import StrPath
from ..console import log_info
from ..data.cache_directory import get_cache_directory
from ..data.download import download_archive, extract_archive, list_archives
from ..results import DownloadResult
from .decorator import wrap_api_errors_and_result


@wrap_api_errors_and_result
def download(name: str, folder: StrPath) -> DownloadResult:
    """Download a known dataset into a directory that then serves as DATA. A second call resumes the download.

    Args:
        name: "cifar10-dvs", "n-caltech101", "n-mnist" or "dvs-gesture".
        folder: the destination directory.

    Example:
        download("cifar10-dvs", "data/cifar10-dvs")
    """
    archives = list_archives(name)
    directory = Path(folder)
    directory.mkdir(parents=True, exist_ok=True)
    # A concurrent download into the same directory waits for this one.
    with FileLock(f"{get_cache_directory('download', directory.resolve())}.lock"):
        for archive in archives:
            log_info(f"Fetching {archive.name}.")
            extract_archive(download_archive(archive, directory), directory)
    return {
        "command": "download",
        "dataset": name,
        "out": str(directory),
        "archives": [archive.name for archive in archives],
    }
