"""The emulator counts each pattern as Nsight Compute does. On a GPU, this checks the record."""

import json

from tests.backends.transactions.record import RECORDED, counts

# No rule that gives all the others gives these.
UNEXPLAINED = {
    "if (t % 2) sum += use(((uint4*)s)[t / 2]);",
    'COPY_OR_ZERO("cg", (uint4*)s + (t), (uint4*)g + t / 8 * 17 + t % 8, one);',
    'COPY_OR_ZERO("cg", (uint4*)s + (t ^ t / 8), (uint4*)g + t / 4 * 9 + t % 4, one);',
}
# ptxas gives some wgmma the line of another instruction, so Nsight Compute charges them to each other.
MISPLACED = {
    'PRODUCT(256, "k16.f32.f16.f16", HELD, 1, ", 1, 1, 0");',
    'PRODUCT(64, "k16.f32.bf16.bf16", DESCRIBED, 0, ", 1, 1, 0, 0");',
    'PRODUCT(64, "k16.f32.bf16.bf16", DESCRIBED, 2, ", 1, 1, 0, 0");',
    'PRODUCT(64, "k8.f32.tf32.tf32", HELD, 1, ", 1, 1");',
}


def test_patterns_give_the_recorded_counts(anywhere):
    recorded, counted = json.loads(RECORDED.read_text()), counts(anywhere.backend, "outputs")
    declined = {pattern for pattern, own in counted.items() if own.get("shared") == [None, None]}
    assert all(pattern.startswith('COPY_OR_ZERO("cg"') and not pattern.endswith("one);") for pattern in declined)
    for pattern in declined:
        del counted[pattern]["shared"], recorded[pattern]["shared"]
    differing = {pattern: (own, recorded[pattern]) for pattern, own in counted.items() if own != recorded[pattern]}
    assert differing.keys() == (UNEXPLAINED | MISPLACED if anywhere.backend == "emulator" else set()), differing
