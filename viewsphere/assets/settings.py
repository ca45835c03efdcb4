"""What `prepare` can be asked for."""

from pydantic import NonNegativeInt, PositiveFloat, PositiveInt

from viewsphere.support.settings import Names, Settings


class PrepareSettings(Settings):
    categories: Names = ()
    """Only these categories, as a,b."""
    limit: PositiveInt | None = None
    """At most this many meshes a category. A larger limit keeps the same ones and adds more."""
    detail: NonNegativeInt = 256
    """Heavy meshes and textures are reduced to what an image of this size can show. 0 keeps everything."""
    timeout: PositiveFloat = 600
    """Seconds after which one mesh is given up."""
