"""`karl pretrain`."""

from contextlib import nullcontext
from pathlib import Path
from typing import Annotated

import typer

from karl.cli.learners import Files, TierName, check_output, embedded, read_files
from karl.cli.options import Device, Encoder
from karl.cli.progress import progress_bar
from karl.service.options import ModelOptions


def pretrain(
    files: Files,
    out: Annotated[Path, typer.Option(metavar="OUT.safetensors", help="Where the weights go.")],
    text: Annotated[bool, typer.Option(help="Whether the model reads the cards.")] = True,
    steps: Annotated[int, typer.Option(min=20, help="Training steps.")] = 2000,
    seed: Annotated[int, typer.Option(min=0, max=2**32)] = 0,
    tier: TierName = "full",
    encoder: Encoder = None,
    device: Device = "auto",
) -> None:
    """Train the model's starting weights across learners."""
    check_output(out, files, (".safetensors",))
    learners = read_files(files)

    from karl.device import resolve_device
    from karl.models.karl import save_weights
    from karl.research import pretraining
    from karl.research.predictors import no_vectors

    where = resolve_device(device)
    vectors = embedded(learners, ModelOptions(encoder, device), tier)
    with (
        vectors if text else nullcontext(no_vectors) as vectors_of,
        progress_bar("Pretraining") as progress,
    ):
        examples = ((learner.history, vectors_of(learner.history)) for learner in learners)
        network = pretraining.pretrain(examples, where, steps=steps, seed=seed, progress=progress)
    save_weights(network, out)
    print(f"Trained on {len(network.held_out)} learners, and wrote {out}.")
