"""Finds the files of a pretrained model, in a folder or on the Hugging Face Hub."""

from pathlib import Path

from automl.runtime.errors import AutoMLError


def find_file(model: str, name: str) -> Path | None:
    """Return the file of a model's folder, or else download it by the model's name on the Hub."""
    if (folder := Path(model).expanduser()).exists():
        return folder / name if (folder / name).is_file() else None
    from huggingface_hub import errors, hf_hub_download

    try:
        return Path(hf_hub_download(model, name))
    except (errors.EntryNotFoundError, errors.HfHubHTTPError, errors.HFValidationError):
        return None
    except OSError as error:
        raise AutoMLError(f"Cannot download {model!r}: {error}") from None
