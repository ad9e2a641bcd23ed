"""What watches a run."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach(
    __name__,
    submod_attrs={
        "checkpoints": ["Checkpoints"],
        "collapse": ["CollapseWatch"],
        "examples": ["ExampleCaptions"],
        "predictions": ["PredictionWriter"],
        "values": ["CaptionValidation", "ValueLog"],
    },
)
