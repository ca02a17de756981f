"""`karl pretrain`."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from karl.cli.options import (
    PRETRAINED,
    Cluster,
    Device,
    Encoder,
    Files,
    TierName,
    check_output,
    setups,
)
from karl.cli.output import progress_bar
from karl.models.catalogue import family_of, model_name
from karl_shared.errors import KarlError

if TYPE_CHECKING:
    from karl.history.history import History
    from karl.research.parallel import WorkerSetup
    from karl.research.sources import Learners

_SECONDS_A_REVIEW = 3e-5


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
    steps: Annotated[
        int | None, typer.Option(min=20, help="Of karl; by default, to suit the data.")
    ] = None,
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
        "steps": steps,
        "seed": seed,
    }
    if model_name(model) == "karl-paper" and (option := next(filter(given.get, given), None)):
        raise KarlError(f"--{option} is for karl; karl-paper takes its options after a colon")
    model = model if text else "karl-no-text"
    setup = setups([model], encoder=encoder, device=device, tier=tier)[model]
    family: Any = family_of(model, setup)

    from karl.device import resolve_device
    from karl.models.family import Pretraining
    from karl.research import parallel
    from karl.research.parallel import WorkerSetup
    from karl.research.sources import Learners

    resolve_device(device)  # A wrong device is refused before any file is read.
    histories = _histories(Learners(files))
    with parallel.cluster(cluster):
        if model_name(model) == "karl-paper":
            everyone = list(histories)
            with progress_bar("Pretraining"):
                fitted = family.fit(everyone)
            fitted.save(out)
            print(f"Trained on {len(everyone)} learners, and wrote {out}.")
            return
        extract = partial(_examples, model, WorkerSetup.of(setup))
        found = parallel.spread(extract, histories, lambda h: _SECONDS_A_REVIEW * len(h.reviews))
        # Two files of one learner must not land in different folds, so the longer stands for both.
        examples = {name: own for _, name, own in sorted(found, key=lambda each: each[0])}
    with progress_bar("Pretraining") as progress:
        family.pretrain(examples, Pretraining(from_scratch, steps, seed, progress), out)
    print(f"Trained on {len(examples)} learners, and wrote {out}.")


def _examples(model: str, worker: "WorkerSetup", history: "History") -> tuple[int, str, Any]:
    family: Any = family_of(model, worker.setup())
    return len(history.reviews), history.fingerprint, family.examples(history)


def _histories(learners: "Learners") -> Iterator["History"]:
    with progress_bar("Reading") as progress:
        for done, learner in enumerate(learners):
            progress(done, learners.expected)
            yield learner.history
