from autotune import best_launch, best_local_size
from tests.support import DOUBLE, answer, doubling, entry


def test_padding_rounds_a_prime_up(source, tune, device):
    kernel = source(DOUBLE.replace("    out", "    if (get_global_id(0) < 100003) out"))
    result = tune(doubling(kernel, 100003, pad=True))
    assert result.local_size[0] > 1 and result.launch_size[0] % result.local_size[0] == 0
    assert best_launch(kernel, 100003, device).global_size == result.launch_size
    assert best_local_size(kernel, 100003, device) in [(1,), None]
    other = best_launch(kernel, 99991, device)
    assert other.origin == "inferred" and other.local_size[0] > 1
    assert other.global_size[0] == -(-99991 // other.local_size[0]) * other.local_size[0]


def test_inference_follows_the_nearest_tuned_size():
    small = entry((64, 64), "4x32:1.00 8x16:1.50 32x4:3.00 64x4:3.20 16x16:2.00")
    large = entry(
        (4096, 4096), "64x4:400.00 32x4:450.00 256x1:520.00 16x16:600.00 8x16:800.00 4x32:1200.00"
    )
    assert answer((64, 96), small, large)[0][0] <= 8
    assert answer((3840, 2160), small, large) == ((64, 4), "inferred")
    assert answer((64,), small, large) == (None, "default")


def test_the_driver_keeps_a_row_that_only_it_can_launch():
    assert answer((1021, 1021), entry((1024, 1024), "64x4:10.00 256x1:10.10 1x1:900.00"))[0] is None


def test_a_guess_must_promise_clearly_more_than_the_drivers_row():
    tuned = entry((4096, 4096), "64x4:400.00 256x1:410.00 32x4:450.00 16x16:600.00")
    assert answer((3840, 2160), tuned)[0] == (256, 1) and answer((3000, 2160), tuned)[0] == (250, 1)
