"""`karl train`."""

import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from karl.cli.options import Device, Encoder
from karl.cli.output import progress_bar
from karl.cli.profiles import Profile, chosen_profiles
from karl.service.options import ModelOptions
from karl.service.profiles.folders import ProfileFolder
from karl_shared.errors import KarlError
from karl_shared.home import karl_home

if TYPE_CHECKING:
    from karl.models.family import Trial


def train(
    file: Annotated[
        Path | None, typer.Argument(help="An Anki file to learn from, instead of stored profiles.")
    ] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="WEIGHTS", help="Where FILE's weights are written.")
    ] = None,
    profile: Profile = None,
    encoder: Encoder = None,
    device: Device = "auto",
) -> None:
    """Fine-tune on a learner's reviews. New weights are kept only if they do better."""
    options = ModelOptions(encoder, device)
    if file and out and profile is None:
        _train_file(file, out, options)
    elif file or out:
        raise KarlError("FILE and --out go together, and without --profile")
    else:
        _train_profiles(chosen_profiles(profile, ", or give FILE and --out"), options)


def _train_profiles(folders: list[ProfileFolder], options: ModelOptions) -> None:
    from karl.service.profiles.indexing import train_profile

    failures = []
    for folder in folders:
        try:
            with progress_bar("Fine-tuning") as progress:
                trial = train_profile(folder, options, time.time(), progress)
        except KarlError as error:
            failures.append(str(error))
        else:
            verdict = "The new weights are in use" if trial.accepted else "The weights stay"
            print(f"{folder.id}: {_result(trial)}. {verdict}.")
    if failures:
        raise KarlError("; ".join(dict.fromkeys(failures)))


def _train_file(file: Path, out: Path, options: ModelOptions) -> None:
    from karl.history.anki_file import load_history

    if not out.parent.is_dir():
        raise KarlError(f"--out: there is no folder {out.parent}")
    history = load_history(file, live=True)

    from karl.models.catalogue import default_family
    from karl.retrieval.neighbours import StudiedIndex
    from karl.service.profiles.vectors import file_vectors

    if out.exists() and out.suffix != ".safetensors":
        try:
            default_family("cpu", out).check_weights()
        except KarlError:
            raise KarlError(f"--out would overwrite {out}, which holds no weights") from None
    with progress_bar("Fine-tuning") as progress:
        index = StudiedIndex(file_vectors(karl_home(), history, options, progress))
        trial = default_family(options.device, index=index).fine_tune(history.before(time.time()))
    trial.save(out)
    print(f"{_result(trial)}. Wrote the {'new' if trial.accepted else 'shipped'} weights to {out}.")


def _result(trial: "Trial") -> str:
    if not trial.held_out_reviews:
        return "Too few reviews to fine-tune on"
    return (
        f"Log loss on the latest {trial.held_out_reviews:,} reviews, held out, was "
        f"{trial.loss_before:.4f} before fine-tuning and {trial.loss_after:.4f} after"
    )
