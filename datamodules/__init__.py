"""Splits, batches, downloads and the feature cache."""

from divcap.lazy import lazy_attributes

_HOMES = {"ClothoDataModule": "clotho", "SceneDataModule": "clotho", "TableDataModule": "table"}
__all__ = list(_HOMES)
__getattr__ = lazy_attributes(__name__, _HOMES)
