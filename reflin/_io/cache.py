"""The user's cache folder, and MNIST's download into it."""

import os
from pathlib import Path

MIRRORS = (
    "https://ossci-datasets.s3.amazonaws.com/mnist/",
    "https://storage.googleapis.com/cvdf-datasets/mnist/",
)
SHA256 = {
    "train-images-idx3-ubyte.gz": "440fcabf73cc546fa21475e81ea370265605f56be210a4024d2ca8f203523609",  # noqa: E501
    "train-labels-idx1-ubyte.gz": "3552534a0a558bbed6aed32b30c495cca23d567ec52cac8be1a0730e8010255c",  # noqa: E501
    "t10k-images-idx3-ubyte.gz": "8d422c7b0a1c1c79245a5bcf07fe86e33eeafee792b84584aec276f5a2dbc4e6",
    "t10k-labels-idx1-ubyte.gz": "f7ae60f92e00ec6debd23a6088c31dbd2371eca3ffa0defaefb259924204aec6",
}
TIMEOUT_SECONDS = 15


def cache_folder() -> Path:
    if chosen := os.environ.get("REFLIN_CACHE_DIR"):
        return Path(chosen)
    import pooch

    return Path(pooch.os_cache("reflin"))


def download_mnist() -> Path:
    """The folder of the four MNIST files. Fetches those that are missing or damaged."""
    import pooch

    folder = cache_folder() / "mnist"
    folder.mkdir(parents=True, exist_ok=True)
    for name, checksum in SHA256.items():
        failures = []
        for mirror in MIRRORS:
            try:
                downloader = pooch.HTTPDownloader(timeout=TIMEOUT_SECONDS)
                pooch.retrieve(mirror + name, checksum, name, folder, downloader=downloader)
                break
            except ValueError:
                failures.append(f"{mirror} (wrong checksum)")
            except OSError as error:
                failures.append(f"{mirror} ({error.strerror or type(error).__name__})")
        else:
            raise OSError(
                f"could not download {name} from {' or '.join(failures)}. Without a network, put "
                "MNIST's four IDX files in a folder and pass --data FOLDER (data= in Python), "
                "or use the task 5v8, which comes with reflin"
            )
    return folder
