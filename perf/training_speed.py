"""`train` against its own step on a tensor that is already on the device, and against a plain PyTorch loop."""

import argparse
import itertools
import math
import os
import shutil
import time
from pathlib import Path

import numpy as np
import torch
import torchvision
from torchvision import transforms

import viewsphere as vs
from viewsphere.training import feeding
from viewsphere.training.classifying import ClassifierTrainer
from viewsphere.training.devices import choose_device, mixed_precision, tuned_convolutions
from viewsphere.training.networks import IMAGENET
from viewsphere.training.trainer import Trainer

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("dataset", type=vs.Dataset)
parser.add_argument("--out", type=Path, required=True)
parser.add_argument("--batch-size", type=int, default=32)
parser.add_argument("--steps", type=int, default=200)
parser.add_argument("--compile", default="off", help="use on for a GPU, where a real run is long enough to compile")
parser.add_argument("--device", default="auto")
options = parser.parse_args()
data, device, warm_up = options.dataset, choose_device(options.device), max(options.steps // 5, 3)
epochs = max(math.ceil((options.steps + warm_up) * options.batch_size / len(data)) + 1, 2)
settings = vs.TrainSettings(batch_size=options.batch_size, epochs=epochs, compile=options.compile)


class Enough(Exception):
    pass


class Watch:
    """Times the steps after the warm-up, with all that happens between them."""

    def __init__(self):
        self.steps = self.images = 0

    def step(self, images):
        self.steps += 1
        self.images += images * (self.steps > warm_up)
        if self.steps in (warm_up, warm_up + options.steps):
            if device.type == "cuda":
                torch.cuda.synchronize()
            if self.steps > warm_up:
                raise Enough(self.images / (time.perf_counter() - self.start))
            self.start = time.perf_counter()


@tuned_convolutions()
def resident(watch):
    trainer = ClassifierTrainer(settings, data, None, device, 0)
    samples = np.arange(options.batch_size)
    batch = next(feeding.Feed(data, device, 0).batches([samples]))
    while True:
        trainer.take_step(batch)
        watch.step(len(samples))


def whole(watch):
    shutil.rmtree(options.out / "run", ignore_errors=True)
    take_step = Trainer.take_step
    Trainer.take_step = lambda trainer, batch: (take_step(trainer, batch), watch.step(len(batch[0])))
    try:
        vs.train(data, options.out / "run", settings, device=options.device)
    finally:
        Trainer.take_step = take_step


def streamed(watch):
    feeding.free_memory = lambda device: 0
    whole(watch)


@tuned_convolutions()
def plain(watch):
    for sample in range(len(data)):
        path = options.out / "folder" / str(data.targets[sample]) / f"{sample}.{data.settings['format']}"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(data.encoded(sample))
    size = data.settings["size"]
    shift = transforms.RandomCrop(size, round(settings.shift * size), padding_mode="edge")
    steps = transforms.Compose([shift, transforms.ToTensor(), transforms.Normalize(**IMAGENET)])
    loader = torch.utils.data.DataLoader(
        torchvision.datasets.ImageFolder(options.out / "folder", steps),
        options.batch_size,
        shuffle=True,
        num_workers=len(os.sched_getaffinity(0)),
        persistent_workers=True,
        pin_memory=device.type == "cuda",
    )
    model = torchvision.models.resnet18(num_classes=len(data.classes)).to(device)
    optimiser = torch.optim.AdamW(model.parameters())
    for images, targets in itertools.chain.from_iterable(itertools.repeat(loader)):
        optimiser.zero_grad()
        with mixed_precision(device):
            loss = torch.nn.functional.cross_entropy(model(images.to(device, non_blocking=True)), targets.to(device))
        loss.backward()
        optimiser.step()
        watch.step(len(images))


rates = {}
for work in (resident, whole, streamed, plain):
    try:
        work(Watch())
    except Enough as done:
        (rates[work.__name__],) = done.args
print("| | images a second | of resident | x plain |\n|---|---|---|---|")
for name, rate in rates.items():
    print(f"| {name} | {rate:.1f} | {rate / rates['resident']:.0%} | {rate / rates['plain']:.2f} |")
