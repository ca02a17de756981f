"""`karl pretrain`."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from karl.cli.learners import PRETRAINED, Files, TierName, check_output, setups
from karl.cli.options import Cluster, Device, Encoder
from karl.cli.progress import progress_bar
from karl.models.catalogue import family_of, model_name
from karl_shared.errors import KarlError

if TYPE_CHECKING:
    from karl.history.history import History
    from karl.research.sources import Learners

_STEPS = 2000


def pretrain(
    files: Files,
    out: Annotated[Path, typer.Option(metavar="OUT.safetensors", help="Where the weights go.")],
    model: Annotated[
        str, typer.Option(metavar="NAME", help="karl, or karl-paper with any options.")
    ] = "karl",
    text: Annotated[bool, typer.Option(help="Whether karl reads the cards.")] = True,
    from_scratch: Annotated[
        bool, typer.Option("--from-scratch", help="Do not start karl from the shipped weights.")
    ] = False,
    steps: Annotated[int, typer.Option(min=20, help="Training steps of karl.")] = _STEPS,
    seed: Annotated[int, typer.Option(min=0, max=2**32, help="Of karl's training.")] = 0,
    tier: TierName = "full",
    encoder: Encoder = None,
    device: Device = "auto",
    cluster: Cluster = None,
) -> None:
    """Train a model's starting weights across learners."""
    check_output(out, files, (".safetensors",))
    if model_name(model) not in PRETRAINED:
        raise KarlError(f"{model!r} has no weights: choose from {', '.join(PRETRAINED)}")
    given = {
        "no-text": not text,
        "from-scratch": from_scratch,
        "steps": steps != _STEPS,
        "seed": seed,
    }
    if model_name(model) == "karl-paper" and (option := next(filter(given.get, given), None)):
        raise KarlError(f"--{option} is for karl; karl-paper takes its options after a colon")
    model = model if text else "karl-no-text"
    setup = setups([model], encoder=encoder, device=device, tier=tier)[model]
    family: Any = family_of(model, setup)

    from karl.device import resolve_device
    from karl.models.karl.weights import load_members, save_weights
    from karl.research import parallel, pretraining
    from karl.research.sources import Learners

    where, histories = resolve_device(device), _histories(Learners(files))
    with parallel.cluster(cluster):
        if model_name(model) == "karl-paper":
            everyone = list(histories)
            with progress_bar("Pretraining"):
                fitted = family.fit(everyone)
            fitted.save(out)
            print(f"Trained on {len(everyone)} learners, and wrote {out}.")
            return
        pasts = pretraining.pasts_of(histories, model, setup)
    start = None if from_scratch else load_members(family.weights)
    with progress_bar("Pretraining") as progress:
        network = pretraining.pretrain(
            pasts, start, where, steps=steps, seed=seed, progress=progress
        )
    save_weights(network, out)
    print(f"Trained on {len(pasts)} learners, and wrote {out}.")


def _histories(learners: "Learners") -> Iterator["History"]:
    with progress_bar("Reading") as progress:
        for done, learner in enumerate(learners):
            progress(done, learners.expected)
            yield learner.history
