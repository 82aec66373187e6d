"""Downloads of public datasets. This is the only module that uses the network."""

import shutil
import tarfile
import tempfile
import zipfile
from pathlib import Path
from typing import NamedTuple

import requests
from torchvision.datasets.utils import calculate_md5

from ..console import create_progress_bar
from ..errors import EventSSLError
from .discovery.registry import get_dataset_spec


class DownloadableArchive(NamedTuple):
    name: str  # the file name
    url: str
    md5: str


def list_archives(dataset: str) -> list[DownloadableArchive]:
    """Return the archives of the registry's `dataset`, with the URLs and checksums that tonic or spikingjelly has."""
    get_dataset_spec(dataset)  # rejects an unknown name
    if dataset == "n-cars":
        raise EventSSLError(
            "N-Cars needs a form: request it at https://www.prophesee.ai/2018/03/13/dataset-n-cars/, unpack it "
            "and any archives inside it, and give the directory that holds n-cars_train and n-cars_test as DATA"
        )
    if dataset == "asl-dvs":
        raise EventSSLError(
            "ASL-DVS has no stable address: get it through https://github.com/PIX2NVS/NVS2Graph or the OpenI mirror "
            "OpenI/ASLDVS, unpack it and the archives inside it, and give the directory that holds a to y as DATA"
        )
    if dataset == "poker-dvs":
        raise EventSSLError(
            "Poker-DVS is installed with tonic: call tonic.datasets.POKERDVS(DIRECTORY, train) with train=True and "
            "with train=False, and give DIRECTORY as DATA"
        )
    if dataset == "cifar10-dvs":
        from spikingjelly.datasets.cifar10_dvs import CIFAR10DVS

        return [DownloadableArchive(*resource) for resource in CIFAR10DVS.resource_url_md5()]
    from tonic.datasets import NCALTECH101, NMNIST, DVSGesture

    if dataset == "n-caltech101":
        return [DownloadableArchive(NCALTECH101.filename, NCALTECH101.url, NCALTECH101.file_md5)]
    source = NMNIST if dataset == "n-mnist" else DVSGesture
    # figshare's main host answers scripts with HTTP 202 and no file.
    return [
        DownloadableArchive(name, url.replace("//figshare.com/ndownloader", "//ndownloader.figshare.com"), md5)
        for name, url, md5 in (
            (source.train_filename, source.train_url, source.train_md5),
            (source.test_filename, source.test_url, source.test_md5),
        )
    ]


def _resume_download(archive: DownloadableArchive, partial_path: Path) -> None:
    """Append the missing bytes of `archive` to `partial_path`, or restart if the host ignores the range request."""
    offset = partial_path.stat().st_size if partial_path.exists() else 0
    headers = {"Accept-Encoding": "identity"} | ({"Range": f"bytes={offset}-"} if offset else {})
    with requests.get(archive.url, headers=headers, stream=True, timeout=60) as response:
        if response.status_code == 416:  # No bytes are missing.
            return
        if response.status_code not in (200, 206) or "text/html" in response.headers.get("Content-Type", ""):
            raise requests.HTTPError(f"the host did not send the file (HTTP {response.status_code})")
        offset = offset if response.status_code == 206 else 0
        length = int(response.headers.get("Content-Length", 0))
        with partial_path.open("ab" if offset else "wb") as file, create_progress_bar() as bar:
            task = bar.add_task(archive.name, total=offset + length if length else None, completed=offset)
            for block in response.iter_content(1 << 16):
                bar.advance(task, file.write(block))


def download_archive(archive: DownloadableArchive, directory: Path) -> Path:
    """Download `archive` into `directory` unless it is there, verify its checksum, and return its path."""
    path = directory / archive.name
    if path.exists():
        if calculate_md5(path) != archive.md5:
            raise EventSSLError(
                f"{path} does not have the checksum {archive.md5}; remove it, and run this command again"
            )
        return path
    partial_path = directory / f"{archive.name}.part"
    manual_steps = f"download {archive.url} in a browser, save it as {path}, and run this command again"
    try:
        _resume_download(archive, partial_path)
    except requests.RequestException as error:
        raise EventSSLError(
            f"cannot download {archive.name}: {error}\nRun again to continue, or {manual_steps}."
        ) from error
    if calculate_md5(partial_path) != archive.md5:
        partial_path.unlink()
        raise EventSSLError(f"{archive.name} arrived with the wrong checksum; try again, or {manual_steps}")
    return partial_path.replace(path)


def extract_archive(path: Path, directory: Path) -> None:
    """Extract the zip or tar file `path`, inside `directory` only. Each file appears atomically; none is replaced."""
    with tempfile.TemporaryDirectory(prefix=".unpacking-", dir=directory) as staging:
        try:
            if zipfile.is_zipfile(path):
                shutil.unpack_archive(path, staging, "zip")  # skips absolute names and names that contain ".."
            else:
                shutil.unpack_archive(path, staging, "tar", filter="data")
        except (tarfile.TarError, zipfile.BadZipFile, shutil.ReadError) as error:
            raise EventSSLError(f"{path} is damaged, or is not safe to unpack: {error}") from error
        for file in [file for file in Path(staging).rglob("*") if file.is_file() and not file.is_symlink()]:
            target = directory / file.relative_to(staging)
            target.parent.mkdir(parents=True, exist_ok=True)
            if not target.exists():
                file.replace(target)
