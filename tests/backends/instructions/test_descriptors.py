"""Textures and tensor copies give the H100's answers. On a GPU, this checks the record."""

import numpy as np

from tests.backends.instructions.descriptors import ANSWERS, COPIES, TEXTURES, key_of, run_cases

# A linear filter may be off by a step of the format that it sums in. Every texel is within 1 of zero.
FILTER_STEPS = {"float32": 2**-23, "float16": 2**-10, "int8": 2**-14}


def agrees(case, got, recorded):
    if case in TEXTURES and case[3].get("filter") == "linear" and case[1] in FILTER_STEPS:
        return np.allclose(got.view(np.float32), recorded.view(np.float32), rtol=0, atol=FILTER_STEPS[case[1]])
    return got.tobytes() == recorded.tobytes()


def test_cases_give_the_recorded_answers(anywhere):
    cases = [*TEXTURES, *COPIES]
    results = run_cases(cases, anywhere.root, anywhere.backend)
    with np.load(ANSWERS) as answers:
        assert [case for case in cases if not agrees(case, results[key_of(case)], answers[key_of(case)])] == []
