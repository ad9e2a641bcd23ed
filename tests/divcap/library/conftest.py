import pytest

from divcap.metrics.external.sentences import SENTENCE_MODEL
from tests.support.catalogs import ToneLibrary
from tests.support.hub_models import installed


@pytest.fixture
def tones(tmp_path):
    """A library whose catalog has just been made."""
    library = ToneLibrary(tmp_path)
    library.update()
    return library


@pytest.fixture(scope="session")
def sentence_model():
    pytest.importorskip("transformers")
    installed(SENTENCE_MODEL)
