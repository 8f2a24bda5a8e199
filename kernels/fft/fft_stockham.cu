// fft_radix2's butterflies, eight levels of them in shared memory for each trip through global memory.
//
// A block takes a few neighbouring joins of radix 256, so that it reads and writes whole sectors. Each level is still a
// trip through shared memory, a barrier, and a sine and a cosine for every butterfly.
#include "stockham.cuh"

constexpr unsigned BLOCK = 256, MOST_RADIX = 256, TILE_BYTES = 16 * 1024;

// Calls visit(join, i) for each value of the tile, in the order of their places if a join's are `apart`.
template <class Visit>
__device__ void in_order(unsigned joins, unsigned radix, unsigned apart, Visit visit) {
  const unsigned abreast = min(joins, apart);
  for (unsigned at = threadIdx.x; at < joins * radix; at += BLOCK) {
    visit(at / (abreast * radix) * abreast + at % abreast, at / abreast % radix);
  }
}

template <class C>
__global__ void stockham(const C* __restrict__ in, C* __restrict__ out, unsigned joins, Step step, int sign) {
  __shared__ C tiles[2][TILE_BYTES / sizeof(C)];
  const unsigned first = blockIdx.x * joins;
  in_order(joins, step.radix, step.from_stride(), [&](unsigned join, unsigned i) {
    const C w = root<C>(step.k(first + join) * i, size_t(step.done) * step.radix);
    tiles[0][i * joins + join] = in[step.from(first + join, i)] * conjugate(w, sign);
  });
  __syncthreads();
  int latest = 0;
  for (unsigned done = 1; done < step.radix; done *= 2, latest ^= 1) {
    for (unsigned pair = threadIdx.x; pair < joins * step.radix / 2; pair += BLOCK) {
      butterfly(tiles[latest], tiles[latest ^ 1], Step{step.radix, joins, done, 2}, pair, sign);
    }
    __syncthreads();
  }
  in_order(joins, step.radix, step.to_stride(), [&](unsigned join, unsigned i) {
    out[step.to(first + join, i)] = tiles[latest][i * joins + join];
  });
}

template <class C>
cudaError_t transform(cudaStream_t stream, const C* in, C* out, C* spare, uint3 shape, int sign) {
  const unsigned size = shape.x * shape.y * shape.z, tile = std::min<unsigned>(size, TILE_BYTES / sizeof(C));
  return for_each_step(stream, in, out, spare, shape, MOST_RADIX, [&](const C* from, C* to, Step step) {
    stockham<<<size / tile, BLOCK, 0, stream>>>(from, to, tile / step.radix, step, sign);
  });
}
