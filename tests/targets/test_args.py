import numpy as np

from autotune.targets.args import parse_args
from autotune.targets.scope import Scope


def test_argument_flags(tmp_path):
    np.save(file := tmp_path / "My Data.npy", np.arange(3))
    specs = [
        "FLOAT4 [ 2*X ] = 1.5f",
        "unsigned int[y]",
        "-3",
        "0x10",
        "1e-3",
        "1,2",
        "N",
        "null",
        "local int[4]",
        str(file),
    ]
    vectors, random, *plain, local, loaded = parse_args(specs, Scope((3, 5), {}, None), 0, None)
    assert list(vectors.view("f4")) == [1.5] * 24 and (random.dtype, len(random)) == (np.uint32, 5)
    assert (plain, local.size, list(loaded)) == ([-3, 16, 0.001, [1, 2], 15, None], 16, [0, 1, 2])
    assert (
        list(random)
        == list(parse_args(specs, Scope((3, 5), {}, None), 0, None)[1])
        != list(parse_args(specs, Scope((3, 5), {}, None), 1, None)[1])
    )
