from tests.support import doubling, with_quirk


def test_a_size_that_damages_an_input_is_wrong_and_the_input_is_mended(source, tune):
    kernel = source(
        with_quirk("if (size == 3) { out[i] = 2 * in[i]; ((__global float *)in)[i] = 0; return; }")
    )
    result = tune(doubling(kernel, reference=(4,)), exhaustive=True)
    assert [str(trial.candidate) for trial in result.rejected] == ["3"]
    assert "argument 0" in result.rejected[0].reason
