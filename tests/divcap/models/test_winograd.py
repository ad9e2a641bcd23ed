import pytest
import torch
from torch.nn import functional as F

from divcap.models.winograd import WinogradLayer, pays_off


@pytest.mark.parametrize("pool", [1, 2])
@pytest.mark.parametrize(
    ("height", "width"), [(2, 4), (7, 8), (96, 64), (97, 64), (98, 64), (199, 64), (1539, 4)]
)
def test_it_equals_direct_convolution(height, width, pool):
    torch.manual_seed(0)
    maps, weight, (scale, bias) = (
        torch.randn(2, 3, height, width),
        torch.randn(5, 3, 3, 3) / 5,
        torch.randn(2, 5),
    )
    direct = F.conv2d(maps, weight, padding=1) * scale[:, None, None] + bias[:, None, None]
    found = WinogradLayer(weight, scale)(maps, bias, pool)
    torch.testing.assert_close(found, F.avg_pool2d(direct.relu(), pool), atol=3e-5, rtol=0)


def test_it_is_used_only_in_float32_on_a_cpu_without_gradients():
    maps, weight = torch.empty(1, 64, 8, 8), torch.empty(64, 64, 3, 3)
    assert not pays_off(maps, weight)
    with torch.no_grad():
        assert pays_off(maps, weight)
        assert not any(pays_off(each, weight) for each in (maps.double(), maps.to("meta"), maps[..., :2]))
        with torch.autocast("cpu"):
            assert not pays_off(maps, weight)
