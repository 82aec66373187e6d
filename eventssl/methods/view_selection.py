"""Choose the views that a run trains on."""

from collections.abc import Sequence
from typing import Any

from ..augment.settings import ViewSettings
from ..augment.stationarity import STATIONARITY_THRESHOLD, compute_scene_stationarity
from ..augment.views import CustomViews, Views
from ..data.clips.store import ClipStore
from ..models.encoder import Encoder
from .registry import import_object


def build_adapted_training_views(
    encoder: Encoder, settings: ViewSettings, invariant_to: Sequence[str], clips: ClipStore
) -> Views:
    """Return the views of `settings`, adapted to the network and to the training `clips`.

    A view keeps at least the fraction of a clip that `encoder` needs. With `settings.adaptive`, stationary clips get
    no time crop, and their crops do not follow the events.
    """
    views = Views(settings, invariant_to, encoder.settings.stack)
    views = views.changed(part=max(settings.part, encoder.min_view_duration_fraction))
    if not clips.framing.window_ms:
        views = views.changed(speed=(1, 1))
    if settings.adaptive and compute_scene_stationarity(clips) >= STATIONARITY_THRESHOLD:
        return views.changed(time_crop=1, follow=False)
    return views


def build_custom_views(views: Any) -> CustomViews:
    """Wrap a user's view maker: a callable, its class, or the `package.module:name` of either."""
    maker = import_object(views) if isinstance(views, str) else views
    return CustomViews(maker() if isinstance(maker, type) else maker)
