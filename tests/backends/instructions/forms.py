"""Every form of instruction that the emulator translates and whose results a GPU fixes, as a snippet of PTX.

Among the operands, a type stands for a register that operands.py fills, and =type for a result. `G` and `S` are 32
bytes of global and of shared memory for each thread, `W` is the first `S` of its warp, and `BASE` that of the block.
"""

from itertools import product

INTEGERS = "u16 s16 u32 s32 u64 s64"
WORDS = "u32 s32 u64 s64"
BITS = "b16 b32 b64"
ROUNDINGS = ".rn .rz .rm .rp"
ORDERS = "eq ne lt le gt ge"
UNORDERED = "equ neu ltu leu gtu geu num nan"
WIDER = {"u16": "u32", "s16": "s32", "u32": "u64", "s32": "s64"}


def each(template, **choices):
    """One form for each combination of the words. `_` is the empty word."""
    lists = [[word.strip("_") for word in words.split()] for words in choices.values()]
    forms = []
    for chosen in product(*lists):
        forms.append(template)
        for name, word in zip(choices, chosen, strict=True):
            forms[-1] = forms[-1].replace(f"<{name}>", word)
    return forms


def registers(kind, count):
    return "{" + ", ".join([kind] * count) + "}"


def integers():
    yield from each("<o>.<t> =<t>, <t>, <t>", o="add sub mul.lo mul.hi min max div rem", t=INTEGERS)
    yield from each("<o>.<t> =<t>, <t>, <t>, <t>", o="mad.lo mad.hi sad", t=INTEGERS)
    for narrow, wide in WIDER.items():
        yield f"mul.wide.{narrow} ={wide}, {narrow}, {narrow}"
        yield f"mad.wide.{narrow} ={wide}, {narrow}, {narrow}, {wide}"
    yield from each("<o>.s32 =s32, s32, s32", o="add.sat sub.sat min.relu max.relu")
    yield from each("<o>.s32 =s32, s32, s32, s32", o="mad.hi.sat mad24.hi.sat")
    yield from each("mul24.<h>.<t> =<t>, <t>, <t>", h="lo hi", t="u32 s32")
    yield from each("mad24.<h>.<t> =<t>, <t>, <t>, <t>", h="lo hi", t="u32 s32")
    yield from each("<o>.<t> =<t>, <t>", o="abs neg", t="s16 s32 s64")
    yield from each("<o>.<t> =b32, b16x2, b16x2", o="add min max", t="u16x2 s16x2")
    yield from each("<o>.s16x2.relu =b32, b16x2, b16x2", o="min max")
    chain = "<o>.cc.<t> =<t>, <t>, <t>; <o>c.cc.<t> =<t>, <t>, <t>; <o>c.<t> =<t>, <t>, <t>"
    yield from each(chain, o="add sub", t=WORDS)
    chain = "mad.<h>.cc.<t> =<t>, <t>, <t>, <t>; madc.<h>.cc.<t> =<t>, <t>, <t>, <t>; madc.<h>.<t> =<t>, <t>, <t>, <t>"
    yield from each(chain, h="lo hi", t=WORDS)
    yield from each("<o>.<a>.<b> =b32, b32, b32, b32", o="dp4a dp2a.lo dp2a.hi", a="u32 s32", b="u32 s32")
    yield from each("vabsdiff<n>.<t>.<t>.<t><s> =b32, b32, b32, b32", n="2 4", t="u32 s32", s="_ .add")


def bits():
    yield from each("<o>.<t> =<t>, <t>, <t>", o="and or xor", t=f"{BITS} pred")
    yield from each("<o>.<t> =<t>, <t>", o="not mov", t=f"{BITS} pred")
    yield from each("cnot.<t> =<t>, <t>", t=BITS)
    yield from each("lop3.b32 =b32, b32, b32, b32, <n>", n="0x1a 0x96 0xe8 0xff")
    yield from each("shl.<t> =<t>, <t>, count", t=BITS)
    yield from each("shr.<t> =<t>, <t>, count", t=f"{BITS} {INTEGERS}")
    yield from each("shf.<d>.<m>.b32 =b32, b32, b32, count", d="l r", m="wrap clamp")
    yield from each("<o>.<t> =u32, <t>", o="popc clz", t="b32 b64")
    yield from each("brev.<t> =<t>, <t>", t="b32 b64")
    yield from each("bfind<s>.<t> =u32, <t>", s="_ .shiftamt", t=WORDS)
    yield from each("bfe.<t> =<t>, <t>, byte, byte", t=WORDS)
    yield from each("bfi.<t> =<t>, <t>, <t>, byte, byte", t="b32 b64")
    yield from each("fns.b32 =b32, b32, lane, <n>", n="0 1 3 -1 -2")
    yield from each("bmsk.<m>.b32 =b32, count, count", m="wrap clamp")
    yield from each("szext.<m>.<t> =<t>, <t>, count", m="wrap clamp", t="u32 s32")
    yield from each("prmt.b32<m> =b32, b32, b32, b32", m="_ .f4e .b4e .rc8 .ecl .ecr .rc16")
    for whole, part, count in [("b32", "b16", 2), ("b64", "b32", 2), ("b64", "b16", 4)]:
        yield f"mov.{whole} ={whole}, {registers(part, count)}; mov.{whole} {registers('=' + part, count)}, {whole}"


def comparisons():
    yield from each("setp.<c>.<t> =pred, <t>, <t>", c=ORDERS, t=INTEGERS)
    yield from each("setp.<c>.u32 =pred, u32, u32", c="lo ls hi hs")
    yield from each("setp.<c>.<t> =pred, <t>, <t>", c="eq ne", t=BITS)
    yield from each("setp.<c>.<t> =pred, <t>, <t>", c=f"{ORDERS} {UNORDERED}", t="f16 bf16 f32 f64")
    yield from each("setp.<c>.ftz.<t> =pred, <t>, <t>", c="eq lt", t="f16 f32")
    yield from each("setp.<c>.<t> =pred|=pred, <t>, <t>", c="lt neu", t="f16x2 bf16x2")
    yield from each("setp.lt.<b>.<t> =pred|=pred, <t>, <t>, <n>pred", b="and or xor", t="s32 f32", n="_ !")
    yield from each("set.<c>.<d>.<t> =<d>, <t>, <t>", c="lt eq", d="u32 s32 f32", t="s32 u64 f32 f64")
    yield from each("set.<c>.<t>.<t> =<t>, <t>, <t>", c="le gtu", t="f16 f16x2 bf16x2")
    yield from each("set.<c>.u32.<t> =u32, <t>, <t>", c="le gtu", t="f16 bf16 f16x2 bf16x2")
    yield "set.lt.and.u32.s32 =u32, s32, s32, pred"
    yield from each("selp.<t> =<t>, <t>, <t>, pred", t="b16 s32 u64 f32 f64")
    yield from each("slct.<t>.<c> =<t>, <t>, <t>, <c>", t="b32 f64", c="s32 f32")
    yield from each("testp.<c>.<t> =pred, <t>", c="finite infinite number notanumber normal subnormal", t="f32 f64")


def floats():
    yield from each("<o><r><f>.f32 =f32, f32, f32", o="add sub mul", r=f"_ {ROUNDINGS}", f="_ .ftz .sat")
    yield from each("<o><r>.f64 =f64, f64, f64", o="add sub mul", r=f"_ {ROUNDINGS}")
    yield from each("<o><r><f>.f32 =f32, f32, f32, f32", o="fma mad", r=ROUNDINGS, f="_ .ftz .sat")
    yield from each("<o><r>.f64 =f64, f64, f64, f64", o="fma mad", r=ROUNDINGS)
    for kind, flush in [("f32", ""), ("f32", ".ftz"), ("f64", "")]:
        yield from each(f"div<r>{flush}.{kind} ={kind}, {kind}, {kind}", r=ROUNDINGS)
        yield from each(f"<o><r>{flush}.{kind} ={kind}, {kind}", o="rcp sqrt", r=ROUNDINGS)
        yield from each(f"<o>{flush}.{kind} ={kind}, {kind}", o="abs neg")
        yield from each(f"<o>{flush}.{kind} ={kind}, {kind}, {kind}", o="min max")
    yield from each("<o><m>.<t> =<t>, <t>, <t>", o="min max", m=".NaN .xorsign.abs", t="f32 f16 bf16x2")
    yield from each("copysign.<t> =<t>, <t>, <t>", t="f32 f64")
    halves = "f16 f16x2 bf16 bf16x2"
    yield from each("<o>.<t> =<t>, <t>, <t>", o="add sub mul add.rn mul.rn min max", t=halves)
    yield from each("<o><f>.<t> =<t>, <t>, <t>", o="add mul", f=".ftz .sat", t="f16 f16x2")
    yield from each("<o>.<t> =<t>, <t>, <t>, <t>", o="fma.rn fma.rn.relu", t=halves)
    yield from each("fma.rn<f>.<t> =<t>, <t>, <t>, <t>", f=".ftz .sat", t="f16 f16x2")
    yield from each("<o>.<t> =<t>, <t>", o="abs neg", t=halves)


def approximations():
    yield from each("<o>.approx<f>.f32 =f32, f32", o="rcp sqrt rsqrt lg2 ex2", f="_ .ftz")
    yield from each("<o>.approx<f>.f32 =f32, angle", o="sin cos", f="_ .ftz")
    yield from each("div.<m><f>.f32 =f32, f32, f32", m="approx full", f="_ .ftz")
    yield from each("<o>.f64 =f64, f64", o="rcp.approx.ftz rsqrt.approx rsqrt.approx.ftz")
    yield from each("tanh.approx.<t> =<t>, <t>", t="f32 f16 f16x2 bf16 bf16x2")
    yield from each("ex2.approx.<t> =<t>, <t>", t="f16 f16x2")
    yield from each("ex2.approx.ftz.<t> =<t>, <t>", t="bf16 bf16x2")


def conversions():
    whole = f"u8 s8 {INTEGERS}"
    yield from each("cvt.<d>.<t> =<d>, <t>", d=whole, t=whole)
    for target, source in product(whole.split(), repeat=2):
        is_wider = int(target[1:]) > int(source[1:])
        if target != source and not (is_wider and (target[0], source[0]) != ("u", "s")):
            yield f"cvt.sat.{target}.{source} ={target}, {source}"
    yield from each("cvt.<d>.<t> =<d>, b32", d="s32 u64", t="s8 u8 s16")
    yield from each("cvt.<t>.s32 =b32, s32", t="s8 u8 s16 u16")
    yield from each("cvt<r>i.<d>.<t> =<d>, <t>", r=ROUNDINGS, d=WORDS, t="f32 f64")
    yield from each("cvt<r>i.<d>.<t> =<d>, <t>", r=".rn .rz", d="u16 s16", t="f32 f64")
    yield from each("cvt.rzi.<d>.<t> =<d>, <t>", d="u8 s8", t="f16 f32 f64")
    yield from each("cvt<r>i.<d>.<t> =<d>, <t>", r=".rz .rp", d=INTEGERS, t="f16 bf16")
    yield from each("cvt<r>i<f>.s32.f32 =s32, f32", r=".rp .rm", f=".ftz .sat")
    yield from each("cvt<r>.<d>.<t> =<d>, <t>", r=ROUNDINGS, d="f16 bf16 f32 f64", t=WORDS)
    yield from each("cvt.rn.<d>.<t> =<d>, <t>", d="f16 f32 f64", t="u8 s8 u16 s16")
    yield from each("cvt<r>i.<t>.<t> =<t>, <t>", r=ROUNDINGS, t="f16 bf16 f32 f64")
    yield from each("cvt<m>.f32.f32 =f32, f32", m=".ftz .sat .ftz.sat .rpi.ftz")
    yield from each("cvt<r>.<d>.<t> =<d>, <t>", r=ROUNDINGS, d="f16 bf16", t="f32 f64")
    yield from each("cvt<r><f>.f32.f64 =f32, f64", r=ROUNDINGS, f="_ .ftz")
    yield from each("cvt.<d>.<t> =<d>, <t>", d="f32 f64", t="f16 bf16")
    yield from each("cvt<f>.f64.f32 =f64, f32", f="_ .ftz .sat")
    yield from ["cvt.rn.f16.bf16 =f16, bf16", "cvt.rn.bf16.f16 =bf16, f16", "cvt.rn.sat.f16.f32 =f16, f32"]
    yield from each("cvt.rn<m>.<d>.f32 =<d>, f32", m=".relu .satfinite", d="f16 bf16")
    yield from each("cvt<m>.<d>.f32 =<d>, f32, f32", m=".rn .rz .rn.relu .rn.satfinite", d="f16x2 bf16x2")
    yield from each("cvt<m>.tf32.f32 =b32, f32", m=".rna .rn .rz .rna.satfinite .rn.relu")
    for kind in ("e4m3x2", "e5m2x2"):
        yield from each(f"cvt.rn.satfinite<m>.{kind}.f32 =b16, f32, f32", m="_ .relu")
        yield from [f"cvt.rn.satfinite.{kind}.f16x2 =b16, f16x2", f"cvt.rn.f16x2.{kind} =f16x2, b16"]
    yield from each("cvt.pack.sat.<d>.s32 =b32, s32, s32", d="u16 s16")
    yield from each("cvt.pack.sat.<d>.s32.b32 =b32, s32, s32, b32", d="u8 s8 u4 s4")


def memory():
    for space, at in [(".global", "[G]"), (".shared", "[S]"), ("", "[G]")]:
        yield from each(f"st{space}.b64 {at}, b64; ld{space}.<t> =<d>, {at}", t="u8 s8 u16 s16 s32", d="b32 b64")
        yield from each(f"st{space}.v4.<t> {at}, {registers('b32', 4)}; ld{space}.b32 =b32, {at}", t="u8 u16 b32")
        yield from each(
            f"st{space}.v2.b64 {at}, {{b64, b64}}; ld{space}.v4.<t> {registers('=b32', 4)}, {at}", t="s8 u16 b32"
        )

        def updates(operation, kinds, operands="<t>", space=space, at=at):
            for kind in kinds.split():
                width = "b32" if "x2" in kind else f"b{kind[-2:]}"
                before, after = f"st{space}.{width} {at}, {kind}", f"ld{space}.{width} ={kind}, {at}"
                spelled = f"{space}.{operation}.{kind}"
                yield f"{before}; atom{spelled} ={kind}, {at}, {operands}; {after}".replace("<t>", kind)
                if space == ".global" and operation not in ("cas", "exch"):
                    yield f"{before}; red{spelled} {at}, {kind}; {after}"

        yield from updates("add", "u32 s32 u64 f32 f64")
        yield from updates("add.noftz", "f16 f16x2 bf16 bf16x2")
        for operation in ("min", "max"):
            yield from updates(operation, WORDS)
        for operation in ("inc", "dec"):
            yield from updates(operation, "u32")
        for operation in ("and", "or", "xor", "exch"):
            yield from updates(operation, "b32 b64")
        yield from updates("cas", BITS, "<t>, <t>")
    pair, results = "{f32, f32}", "{=f32, =f32}"
    yield f"st.global.v2.f32 [G], {pair}; atom.global.v2.f32.add {results}, [G], {pair}; ld.v2.f32 {results}, [G]"
    wide = ".reg .b128 p, q; mov.b128 p, {b64, b64}; mov.b128 q, {b64, b64}; st.global.b128 [G], p"
    back = "mov.b128 {=b64, =b64}, q; ld.global.b128 q, [G]; mov.b128 {=b64, =b64}, q"
    yield from each(f"{wide}; atom.global.<o>.b128 q, [G], <v>; {back}", o="cas", v="p,q q,q")
    yield f"{wide}; atom.global.exch.b128 q, [G], q; {back}"
    four = registers("b32", 4)
    yield from each(
        f"st.global.v4.b32 [G], {four}; fence.sc.gpu; cp.async.ca.shared.global [S], [G], <n>; cp.async.wait_all; "
        "ld.shared.b32 =b32, [S]",
        n="4 8 16 16,2 16,0 16,pred",
    )


def warps():
    yield from each("shfl.sync.<m>.b32 =b32|=pred, b32, count, <c>, -1", m="down bfly idx", c="31 0x181f 0x101f 7")
    yield from each("shfl.sync.up.b32 =b32|=pred, b32, count, <c>, -1", c="0 0x1800 0x1000 3")
    # Lanes that take no part.
    yield (
        ".reg .pred low; .reg .b32 own; mov.b32 own, %laneid; setp.lt.u32 low, own, 8; mov.b32 own, b32; "
        "@low shfl.sync.down.b32 own, own, 4, 31, 0xff; mov.b32 =b32, own"
    )
    yield from each("vote.sync.<m>.pred =pred, <n>rare, -1", m="all any uni", n="_ !")
    yield from ["vote.sync.ballot.b32 =b32, pred, -1", "bar.warp.sync -1; activemask.b32 =b32"]
    yield from each("match.any.sync.<t> =b32, <t>, -1", t="b32 b64")
    yield from each("match.all.sync.b32 =b32|=pred, <v>, -1", v="b32 5")
    yield from each("redux.sync.<o>.<t> =<t>, <t>, -1", o="add min max", t="u32 s32")
    yield from each("redux.sync.<o>.b32 =b32, b32, -1", o="and or xor")
    yield "elect.sync =b32|=pred, -1"
    yield "bar.red.popc.u32 =u32, 0, pred"
    yield from each("barrier.red.<o>.pred =pred, 1, 256, <n>rare", o="and or", n="_ !")
    yield from each("mov.u32 =u32, %<r>", r="laneid tid.x ntid.x nctaid.y cluster_nctarank cluster_ctarank")
    yield from each("mov.u32 =u32, %lanemask_<r>", r="eq lt le gt ge")
    fill, sync = f"st.shared.v4.b32 [S], {registers('b32', 4)}", "bar.warp.sync -1"
    for count, turned in product((1, 2, 4), ("", ".trans")):
        shape = f"sync.aligned.m8n8.x{count}{turned}.shared.b16"
        yield f"{fill}; {sync}; ldmatrix.{shape} {registers('=b32', count)}, [S]"
        back = f"ld.shared.v4.b32 {registers('=b32', 4)}, [S]"
        yield f"{fill}; {sync}; stmatrix.{shape} [S], {registers('b32', count)}; {sync}; {back}"
    yield "movmatrix.sync.aligned.m8n8.trans.b16 =b32, b32"


# For each type of factor: the bits of one, what fills a register with them, and the types of the sum.
FACTORS = {
    "f16": (16, "mild_f16x2", "f16 f32"),
    "bf16": (16, "mild_bf16x2", "f32"),
    "tf32": (32, "mild_f32", "f32"),
    "f64": (64, "mild_f64", "f64"),
    "e4m3": (8, "mild_8x4", "f32"),
    "e5m2": (8, "mild_8x4", "f32"),
    **{kind: (int(kind[1]), "b32", "s32") for kind in ("s8", "u8", "s4", "u4")},
}
SUMS = {"f16": (16, "mild_f16x2", "=f16x2"), "f32": (32, "mild_f32", "=f32")}
SUMS |= {"f64": (64, "mild_f64", "=f64"), "s32": (32, "s32", "=s32")}
MMA_SHAPES = {
    "f16 bf16": [(16, 8, 8), (16, 8, 16)],
    "tf32": [(16, 8, 4), (16, 8, 8)],
    "f64": [(8, 8, 4), (16, 8, 4), (16, 8, 8), (16, 8, 16)],
    "e4m3 e5m2": [(16, 8, 32)],
    "s8 u8": [(8, 8, 16), (16, 8, 16), (16, 8, 32)],
    "s4 u4": [(8, 8, 32), (16, 8, 32), (16, 8, 64)],
}
WMMA_SHAPES = {"f16 bf16 s8 u8": [(16, 16, 16), (32, 8, 16), (8, 32, 16)], "tf32": [(16, 16, 8)], "f64": [(8, 8, 4)]}


def products_of(shapes):
    for kinds, sizes in shapes.items():
        for kind, size in product(kinds.split(), sizes):
            yield from ((kind, total, *size) for total in FACTORS[kind][2].split())


def held(elements, bits):
    return elements * bits // 32 // max(bits, 32)


def mma():
    for kind, total, m, n, k in products_of(MMA_SHAPES):
        (bits, factor, _), (sum_bits, addend, result) = FACTORS[kind], SUMS[total]
        parts = [(result, m * n, sum_bits), (factor, m * k, bits), (factor, k * n, bits), (addend, m * n, sum_bits)]
        operands = ", ".join(registers(fill, held(elements, width)) for fill, elements, width in parts)
        for limit in ("", ".satfinite") if kind == "s8" else ("",):
            yield f"mma.sync.aligned.m{m}n{n}k{k}.row.col{limit}.{total}.{kind}.{kind}.{total} {operands}"


def wmma():
    """Loads, multiplies and stores. The sum's registers are results too, as kernels rely on their order."""

    def filled(fill):
        vector = f"v2.b64 [S<o>], {registers(fill, 2)}" if "64" in fill else f"v4.b32 [S<o>], {registers(fill, 4)}"
        return "; ".join(["bar.warp.sync -1", *each(f"st.shared.{vector}", o="_ +16"), "bar.warp.sync -1"])

    for (kind, total, m, n, k), (first, second) in product(products_of(WMMA_SHAPES), [("row", "col"), ("col", "row")]):
        (bits, factor, _), (sum_bits, addend, result) = FACTORS[kind], SUMS[total]
        if bits == 8 and first == "col" and m != n:
            continue
        counts = {"a": held(m * k, bits), "b": held(k * n, bits), "c": held(m * n, sum_bits)}
        counts |= {"a": 8, "b": 8} if kind == "f16" else {}
        a, b, c = ("{" + ", ".join(f"{name}{at}" for at in range(count)) + "}" for name, count in counts.items())
        shape, width = f"m{m}n{n}k{k}", f"b{max(bits, 32)}"
        types = f"{total}.{total}" if kind == "f16" else f"{total}.{kind}.{kind}.{total}"
        steps = [
            f".reg .{width} a<8>, b<8>, c<8>",
            filled(factor),
            f"wmma.load.a.sync.aligned.{first}.{shape}.shared.{kind} {a}, [W]",
            filled(factor),
            f"wmma.load.b.sync.aligned.{second}.{shape}.shared.{kind} {b}, [W]",
            filled(addend),
            f"wmma.load.c.sync.aligned.{first}.{shape}.shared.{total} {c}, [W]",
            f"wmma.mma.sync.aligned.{first}.{second}.{shape}.{types} {c}, {a}, {b}, {c}",
            *(f"mov.{width} {result}, c{at}" for at in range(counts["c"])),
            f"wmma.store.d.sync.aligned.{second}.{shape}.shared.{total} [W], {c}",
            f"bar.warp.sync -1; ld.shared.{width} {result}, [S+8]",
        ]
        yield "; ".join(steps)


def wgmma():
    """Both factors are cut from the same 8 KB. A descriptor is a start, two offsets, a swizzle and its phase."""

    def described(name, start, leading, stride, swizzle, phase=0):
        mode = {0: 0, 128: 1, 64: 2, 32: 3}[swizzle]
        bits = start // 16 | leading // 16 << 16 | stride // 16 << 32 | phase << 49 | mode << 62
        address = f"cvt.u64.u32 {name}, BASE; and.b64 {name}, {name}, 0x3ffff; shr.u64 {name}, {name}, 4"
        return f".reg .b64 {name}; {address}; add.u64 {name}, {name}, {bits:#x}"

    def form(kinds, total, n, a, b, options, adds=1, limit=""):
        (bits, factor, _), (sum_bits, addend, result) = FACTORS[kinds[0]], SUMS[total]
        sums = [f"d{at}" for at in range(held(16 * n, sum_bits))]
        operands = ["{" + ", ".join(sums) + "}", "da" if a else registers(factor, 4), "db", "adds", *options.split()]
        types = ".".join([total, *kinds])
        steps = [
            f".reg .b32 d<{len(sums)}>; .reg .pred adds; setp.ne.b32 adds, {adds}, 0",
            *each(f"st.shared.v4.b32 [S<o>], {registers(factor, 4)}", o="_ +16"),
            "fence.proxy.async; bar.sync 0",
            *(described(name, *fields) for name, fields in (("da", a), ("db", b)) if fields),
            *(f"mov.b32 {name}, {addend}" for name in sums),
            "wgmma.fence.sync.aligned",
            f"wgmma.mma_async.sync.aligned.m64n{n}k{256 // bits}{limit}.{types} {', '.join(operands)}",
            "wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0",
            *(f"mov.b32 {result}, {name}" for name in sums),
        ]
        return "; ".join(steps)

    halves, plain = ("f16", "f16"), (0, 128, 256, 0)
    for line in (32, 64, 128):
        along, down = (line - 32, 16, 8 * line, line), (0, 16 * line, 8 * line, line)
        yield form(halves, "f32", 16, along, (2048, 16, 16 * line, line), "1 1 0 0")
        yield form(("bf16", "bf16"), "f32", 8, down, along, "-1 1 1 0")
        yield form(halves, "f16", line, None, (2048, 16 * line, 8 * line, line), "1 -1 1", adds=0)
    yield form(halves, "f32", 24, plain, (4112, 1024, 128, 0), "-1 -1 0 0")
    yield form(halves, "f32", 16, (16, 128, 512, 0), (4096, 1024, 128, 0), "1 1 1 1")
    for phase in (0, 3):
        yield form(halves, "f32", 16, None, (3 * 128, 16, 1024, 128, phase), "1 1 0")
    for kinds, total in [(("tf32", "tf32"), "f32"), (("e4m3", "e5m2"), "f32"), (("e5m2", "e4m3"), "f16")]:
        yield from (form(kinds, total, 8, a, (4096, 16, 1024, 128), "1 -1") for a in (plain, None))
    yield form(("s8", "u8"), "s32", 8, plain, plain, "")
    yield form(("u8", "s8"), "s32", 8, None, plain, "", limit=".satfinite")


GROUPS = {
    group.__name__: list(dict.fromkeys(group()))
    for group in (integers, bits, comparisons, floats, approximations, conversions, memory, warps, mma, wmma, wgmma)
}
