"""Patterns of memory accesses, each a line of a kernel that one warp, or one warpgroup, runs. `t` is the lane."""

from itertools import product

TYPES = ("u8", "u16", "u32", "uint2", "uint4")
INDICES = (
    *("t", "t + 1", "t + 3", "2 * t", "3 * t", "8 * t", "32 * t", "33 * t", "31 - t", "t ^ 1", "t * 7 % 32"),
    *("one", "t / 2", "t / 4", "t / 8", "t / 16", "t % 2", "t % 4", "t % 8", "t % 16", "t / 4 * 2 + t % 2"),
    *("t / 8 * 64 + t % 8", "t / 16 * 17 + t % 16", "t % 2 * 32 + t / 2", "t / 2 * 8", "t % 2 * 32", "t / 8 * 32"),
    *("t < 16 ? t / 2 : t", "(t * t * 5 + t) % 13", "t * t * t % 101"),
)
CONDITIONS = ("t < 16", "t < 8", "t % 2", "t % 4 < 2", "t == 5", "t < 8 || t >= 24", "t % 3 == 0")


def _plain(kinds, indices):
    for array, kind, index in product("gs", kinds, indices):
        yield f"sum += use((({kind}*){array})[{index}]);"
        yield f"(({kind}*){array})[{index}] = made<{kind}>(sum);"


def _neighbours(kind, stride, offsets):
    for array in "gs":
        places = [f"(({kind}*){array})[{stride} * t + {offset}]" for offset in offsets]
        yield f"sum += {' + '.join(f'{at + 2} * use({place})' for at, place in enumerate(places))};"
        yield " ".join(f"{place} = made<{kind}>(sum * {at + 2});" for at, place in enumerate(places))


_NEIGHBOURS = [
    *(("u32", 4, offsets) for offsets in ((0, 1, 2, 3), (3, 1, 0, 2), (0, 1, 2), (1, 2, 3), (0, 1, 3), (1, 2), (0, 3))),
    *(("u32", 4, offsets) for offsets in ((1, 2, 3, 4), (2, 3, 4, 5), (0, 2))),
    *(("u32", stride, range(stride)) for stride in (2, 3, 6, 8)),
    *(("u32", stride, range(4)) for stride in ("0", "4 * one", "one", "32", "33", "34")),
    *((kind, stride, range(stride)) for kind in ("u8", "u16", "uint2") for stride in (2, 4, 8)),
]
_DIVERGENT = [
    "if (t % 2) sum += {0}[t]; else {0}[64 + 2 * t] = sum;",
    "ROLLED for (u32 i = 0; i < t % 5; ++i) sum += {0}[32 * i + t];",
    "ROLLED for (u32 i = t; i < 100 * one; i += 32) sum += {0}[i];",
    "ROLLED for (u32 i = 0; i < 8 * one; ++i) if (t % 8 == i) sum += {0}[32 * t];",
    "ROLLED for (u32 i = 0; i < 8 * one; ++i) {{ if ((t + i) % 4) continue; {0}[2 * t + i] = sum; }}",
    "ROLLED for (u32 i = 0; i < 8 * one; ++i) {{ if (t < 4 * i) break; sum += {0}[2 * t + i]; }}",
    "ROLLED for (u32 i = 0; i < 3 * one; ++i) ROLLED for (u32 j = 0; j < (t + i) % 3; ++j) sum += {0}[j * 64 + t];",
    "ROLLED for (u32 d = one; d < 32; d *= 2) {{ if (t % (2 * d) == 0) {0}[t] += {0}[t + d]; __syncwarp(); }}",
    "{{ u32 i = t; ROLLED while (i % 7) i += one; sum += {0}[i]; }}",
]  # fmt: skip
_ROWS = ("t", "2 * t", "8 * t", "9 * t", "t % 8", "t / 2", "t + 1", "t / 4 * 8 + t % 4")
_COPIES = (("ca", "u32"), ("ca", "uint2"), ("ca", "uint4"), ("cg", "uint4"))
# Targets and sources: straight, and tiles of a wider matrix, plain and swizzled.
_TILES = (
    *(("t", "t"), ("t", "t / 4 * 16 + t % 4"), ("t", "t / 8 * 17 + t % 8"), ("t ^ t / 8", "t / 4 * 9 + t % 4")),
    *(("t ^ t / 8 * 2", "t / 16 * 34 + t % 16"), ("8 * t", "t")),
)

_OF_A_WARP = [
    *_plain(TYPES, INDICES),
    *(f"if ({on}) {line}" for on in CONDITIONS for line in _plain(TYPES[2:], ("t", "8 * t", "t / 2"))),
    *(line for pattern in _NEIGHBOURS for line in _neighbours(*pattern)),
    *(line.format(array) for line in _DIVERGENT for array in "gs"),
    *(
        line
        for array, index in product("gs", ("t", "2 * t", "32 * t", "t / 2", "t % 4", "t / 8 * 32", "t * t % 7"))
        for line in (f"atomicAdd({array} + {index}, sum);", f"sum += atomicMax({array} + {index}, sum);")
    ),
    *(f"atomicAdd({array} + {index}, 1);" for array in "gs" for index in ("t", "t / 2", "t / 8 * 32", "t * t % 7")),
    *(f"atomicAdd({array} + one, {value});" for array in "gs" for value in ("1", "sum")),
    *(f"sum += __ldg(g + {index});" for index in ("t", "8 * t")),
    *(f"sum += ((volatile u32*)s)[4 * t] + ((volatile u32*){array})[4 * t + 1];" for array in "gs"),
    "sum += (one ? s : g)[2 * t];",
    "sum += (one ? g : s)[2 * t];",
    *(f"LOAD_MATRICES_{count}((uint4*)s + {row});" for count in (1, 2, 4) for row in _ROWS),
    *(f"STORE_MATRICES((uint4*)s + {row});" for row in _ROWS),
    *(
        f'COPY("{level}", ({kind}*)s + {to}, ({kind}*)g + {source});'
        for level, kind in _COPIES
        for to, source in (*((row, "t") for row in _ROWS[:4]), *(("t", row) for row in _ROWS[1:]))
    ),
    *(
        f'COPY_OR_ZERO("{level}", ({kind}*)s + ({to}), ({kind}*)g + {source}, {on});'
        for (level, kind), (to, source), on in product(_COPIES, _TILES, ("one", "!one", *CONDITIONS))
    ),
]
_COLUMNS = (8, 16, 24, 64, 128, 256)
_OF_A_WARPGROUP = [
    *(f'PRODUCT({n}, "k16.f32.f16.f16", DESCRIBED, 1, ", 1, 1, 0, 0");' for n in _COLUMNS),
    *(f'PRODUCT({n}, "k16.f32.f16.f16", HELD, 1, ", 1, 1, 0");' for n in _COLUMNS),
    *(
        f'PRODUCT(64, "k16.f32.bf16.bf16", DESCRIBED, {swizzle}, ", 1, 1, {turns}");'
        for swizzle, turns in product(range(4), ("0, 0", "0, 1", "1, 0", "1, 1"))
    ),
    *(
        f'PRODUCT(64, "{kinds}", {a}, 1, "{options}");'
        for kinds, options in (("k8.f32.tf32.tf32", ", 1, 1"), ("k32.f32.e4m3.e4m3", ", 1, 1"), ("k32.s32.s8.s8", ""))
        for a in ("DESCRIBED", "HELD")
    ),
]

_HEAD = r"""
using u8 = unsigned char; using u16 = unsigned short; using u32 = unsigned;
__device__ u32 use(u32 v) { return v; }
__device__ u32 use(uint2 v) { return v.x * v.y; }
__device__ u32 use(uint4 v) { return v.x * v.y + v.z * v.w; }
template <class T> __device__ T made(u32 v) { return v; }
template <> __device__ uint2 made(u32 v) { return {v, v + 1}; }
template <> __device__ uint4 made(u32 v) { return {v, v + 1, v + 2, v + 3}; }
#define ROLLED _Pragma("unroll 1")
#define AT(p) "r"(u32(__cvta_generic_to_shared(p)))
#define LOAD(shape, p, ...) { uint4 v{1, 1, 1, 1}; \
  asm volatile("ldmatrix.sync.aligned.m8n8.shared.b16" shape : __VA_ARGS__ : AT(p) : "memory"); sum += use(v); }
#define LOAD_MATRICES_1(p) LOAD(".x1 {%0}, [%1];", p, "=r"(v.x))
#define LOAD_MATRICES_2(p) LOAD(".x2 {%0, %1}, [%2];", p, "=r"(v.x), "=r"(v.y))
#define LOAD_MATRICES_4(p) LOAD(".x4 {%0, %1, %2, %3}, [%4];", p, "=r"(v.x), "=r"(v.y), "=r"(v.z), "=r"(v.w))
#define STORE_MATRICES(p) \
  asm volatile("stmatrix.sync.aligned.m8n8.x4.shared.b16 [%0], {%1, %1, %1, %1};" :: AT(p), "r"(sum) : "memory")
#define COPY(level, to, from) asm volatile("cp.async." level ".shared.global [%0], [%1], %2; cp.async.wait_all;" \
  :: AT(to), "l"(from), "n"(sizeof *(to)) : "memory")
#define COPY_OR_ZERO(level, to, from, on) \
  asm volatile("cp.async." level ".shared.global [%0], [%1], %2, %3; cp.async.wait_all;" \
  :: AT(to), "l"(from), "n"(sizeof *(to)), "r"((on) ? u32(sizeof *(to)) : 0) : "memory")
#define DESCRIBED "%1"
#define HELD "{%2, %2, %2, %2}"
#define PRODUCT(n, kinds, a, swizzle, options) { u32 first; \
  asm volatile("{ .reg .b32 d<128>; fence.proxy.async; wgmma.fence.sync.aligned;" \
    "wgmma.mma_async.sync.aligned.m64n" #n kinds " {" SUMS_##n "}, " a ", %1, 0" options ";" \
    "wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0; mov.b32 %0, d0; }" : "=r"(first) \
    : "l"(swizzle##ull << 62 | 64ull << 32 | 8 << 16 | __cvta_generic_to_shared(s) / 16), "r"(one) : "memory"); \
  sum += first; }
""" + "".join(f'#define SUMS_{n} "{", ".join(f"d{at}" for at in range(n // 2))}"\n' for n in _COLUMNS)


def _kernel(name, patterns):
    lines = "".join(f"  __syncthreads(); {line}\n" for line in dict.fromkeys(patterns))
    return f"""extern "C" __global__ void {name}(u32* g, u32 one) {{
  __shared__ alignas(1024) u32 s[8192];
  u32 t = threadIdx.x, sum = one;
  for (u32 i = t; i < 8192; i += blockDim.x) s[i] = i;
{lines}  g[t] = sum;
}}
"""


SOURCE = _HEAD.lstrip() + _kernel("warp", _OF_A_WARP) + _kernel("warpgroup", _OF_A_WARPGROUP)
# By line.
PATTERNS = {
    number: pattern
    for number, line in enumerate(SOURCE.splitlines(), 1)
    if (pattern := line.partition("__syncthreads(); ")[2])
}
KERNEL = {
    "name": "patterns",
    "code": SOURCE,
    "default": {"size": 8192},
    "allow_races": True,
    "buffers": {"g": {"role": "inout", "dtype": "uint32"}},
    "steps": [
        {"launch": "warp", "grid": 1, "block": 32, "args": ["g", 1]},
        {"launch": "warpgroup", "grid": 1, "block": 128, "args": ["g", 1]},
    ],
}
