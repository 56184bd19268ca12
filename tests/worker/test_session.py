"""Large arrays are uploaded during the build, before the kernel's signature is known."""

import numpy as np
import pytest

from autotune import BuildError, Problem, ProblemError
from autotune.candidate import Candidate
from autotune.worker.session import open_session
from tests.support import DOUBLE, doubling, floats

LARGE = 1 << 18


def test_what_is_uploaded_during_the_build_is_not_uploaded_again(source, device):
    problem = doubling(source(DOUBLE), LARGE)
    with open_session(problem, device) as session:
        session.start_only_build()
        session.build(())
        uploaded = set(session.fingerprints)
        job = session.job(session.invocation(Candidate((1,), {})))
        assert set(job.args) == uploaded == set(session.fingerprints)
        assert np.array_equal(session.read(job.args[0], (0, 4 * LARGE)).view("f4"), problem.args[0])


def test_a_large_array_may_turn_out_to_be_an_image(source, tune):
    kernel = source("""kernel void row(read_only image2d_t image, global float *out) {
        out[get_global_id(0)] = read_imagef(image, (int2)(get_global_id(0), 3)).x; }""")
    pixels = floats(LARGE).reshape(512, 512)
    problem = Problem(kernel, 6, [pixels, np.zeros(6, np.float32)], reference={1: pixels[3, :6]})
    assert not tune(problem).rejected


def test_the_spare_lane_of_a_large_array_is_not_compared(source, tune):
    kernel = source("kernel void ones(global float3 *out) { out[get_global_id(0)] = 1; }")
    right = np.zeros((LARGE, 4), np.float32)
    right[:6], right[:, 3] = 1, 7
    assert not tune(Problem(kernel, 6, [np.zeros_like(right)], reference={0: right})).rejected


def test_a_large_array_must_still_fit_the_signature(source, tune):
    problem = Problem(source(DOUBLE), LARGE, [np.ones(LARGE, np.int32), floats(LARGE)])
    with pytest.raises(ProblemError, match="an array of float32"):
        tune(problem)


def test_a_failed_build_is_reported_after_the_uploads(source, tune):
    with pytest.raises(BuildError, match="does not build"):
        tune(doubling(source(DOUBLE.replace("2 *", "two *")), LARGE))
