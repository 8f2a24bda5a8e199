"""Has the driver make tensor maps and textures."""

import ctypes
from contextlib import ExitStack
from functools import partial
from typing import Any

from runner.backends.cuda.bindings import api, checked, optional
from runner.backends.descriptors import TENSOR_MAP_BYTES, TensorMap, Texture
from runner.backends.protocol import Operation
from runner.spec.dtypes import DType
from runner.spec.units import padded

# The type matters only to a copy that reduces. The driver knows no others, which go as unsigned integers.
_NAMED_IN_A_MAP = (DType.INT32, DType.INT64, DType.FLOAT16, DType.BFLOAT16, DType.FLOAT32, DType.FLOAT64)


def encode_tensor_map(described: TensorMap) -> bytes:
    dtype, rank = described.dtype, len(described.extents)
    name = dtype.upper() if dtype in _NAMED_IN_A_MAP else f"UINT{8 * dtype.itemsize}"
    swizzle = f"{described.swizzle}B" if described.swizzle else "NONE"
    encoded = checked(
        api.cuTensorMapEncodeTiled,
        getattr(api.CUtensorMapDataType, f"CU_TENSOR_MAP_DATA_TYPE_{name}"),
        rank,
        described.address,
        list(map(api.cuuint64_t, described.extents)),
        # The driver refuses a null pointer, even where there are no strides.
        list(map(api.cuuint64_t, described.strides or (0,))),
        list(map(api.cuuint32_t, described.box)),
        [api.cuuint32_t(1)] * rank,
        api.CUtensorMapInterleave.CU_TENSOR_MAP_INTERLEAVE_NONE,
        getattr(api.CUtensorMapSwizzle, f"CU_TENSOR_MAP_SWIZZLE_{swizzle}"),
        api.CUtensorMapL2promotion.CU_TENSOR_MAP_L2_PROMOTION_NONE,
        api.CUtensorMapFloatOOBfill.CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE,
    )
    return ctypes.string_at(encoded.getPtr(), TENSOR_MAP_BYTES)


def create_texture(described: Texture, stream: int, owner: ExitStack) -> tuple[int, Operation | None]:
    resource, copy = api.CUDA_RESOURCE_DESC(), None
    if described.is_fetched:
        resource.resType, linear = api.CUresourcetype.CU_RESOURCE_TYPE_LINEAR, resource.res.linear
        linear.devPtr, linear.sizeInBytes = described.address, described.row_bytes
        linear.format, linear.numChannels = _format(described.dtype), described.channels
    else:
        array = _array(described)
        owner.callback(optional, api.cuArrayDestroy, array)
        resource.resType, resource.res.array.hArray = api.CUresourcetype.CU_RESOURCE_TYPE_ARRAY, array
        copy = partial(checked, api.cuMemcpy3DAsync, _copy_into(array, described), stream)
    handle = checked(api.cuTexObjectCreate, resource, _sampling(described), None)
    owner.callback(optional, api.cuTexObjectDestroy, handle)
    return int(handle), copy


def _format(dtype: DType) -> Any:
    integer = f"{'UN' * (dtype.kind == 'u')}SIGNED_INT{8 * dtype.itemsize}"
    name = {DType.FLOAT16: "HALF", DType.FLOAT32: "FLOAT"}.get(dtype, integer)
    return getattr(api.CUarray_format, f"CU_AD_FORMAT_{name}")


def _array(described: Texture) -> Any:
    array = api.CUDA_ARRAY3D_DESCRIPTOR()
    array.Width, array.Height, array.Depth = (*described.extents, 0, 0)[:3]
    array.Format, array.NumChannels = _format(described.dtype), described.channels
    return checked(api.cuArray3DCreate, array)


def _copy_into(array: Any, described: Texture) -> Any:
    copy = api.CUDA_MEMCPY3D()
    copy.srcMemoryType, copy.srcDevice = api.CUmemorytype.CU_MEMORYTYPE_DEVICE, described.address
    copy.dstMemoryType, copy.dstArray = api.CUmemorytype.CU_MEMORYTYPE_ARRAY, array
    _, copy.Height, copy.Depth = padded(described.extents)
    copy.WidthInBytes, copy.srcPitch, copy.srcHeight = described.row_bytes, described.row_bytes, copy.Height
    return copy


def _sampling(described: Texture) -> Any:
    sampling, modes = api.CUDA_TEXTURE_DESC(), (*described.address_modes, "clamp", "clamp")[:3]
    sampling.addressMode = [getattr(api.CUaddress_mode, f"CU_TR_ADDRESS_MODE_{mode.upper()}") for mode in modes]
    sampling.filterMode = api.CUfilter_mode(int(described.is_linear))
    as_integers = described.dtype.is_integer and not described.reads_fractions
    sampling.flags = api.CU_TRSF_READ_AS_INTEGER * as_integers
    sampling.flags |= api.CU_TRSF_NORMALIZED_COORDINATES * described.has_normalized_coordinates
    return sampling
