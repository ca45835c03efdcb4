import os
from typing import get_args

import pytest

import viewsphere as vs


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    os.environ["VIEWSPHERE_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="session")
def assets(tmp_path_factory, private_cache):
    """Two each of three built-in categories."""
    folder = tmp_path_factory.mktemp("assets")
    vs.prepare("builtin", folder, vs.PrepareSettings(categories="boat,car,chair", limit=2))
    return folder


@pytest.fixture(scope="session")
def tiny(assets, tmp_path_factory):
    """Renders a data set of 32 px images, once for each set of options. Tests must not change it."""
    made = {}

    def render(**options):
        settings = vs.RenderSettings(
            **{"views": "restricted", "size": 32, "per_scene": 2, "quality": "draft"} | options
        )
        if settings not in made:
            made[settings] = vs.render_dataset(assets, tmp_path_factory.mktemp("data"), settings)
        return made[settings]

    return render


@pytest.fixture(scope="session")
def run(tiny, tmp_path_factory):
    return vs.train(tiny(), tmp_path_factory.mktemp("run"), vs.TrainSettings(epochs=3, batch_size=16))


@pytest.fixture(params=get_args(vs.RenderSettings.model_fields["engine"].annotation))
def engine(request):
    return request.param
