// What nvcc's host code registers, and the launching of it.
#include "host.h"

namespace emu {
namespace {

struct Configuration {
  dim3 grid, block;
  size_t shared_bytes;
  cudaStream_t stream;
};

List<Symbol> symbols;
// The arguments of one <<<>>> may hold another.
Configuration configurations[16];
int depth;

__attribute__((destructor(101))) void forget_symbols() { free(symbols.items); }

cudaError_t describe(const void* function, int threads, size_t shared_bytes, KernelFacts& facts) {
  const Symbol* kernel = registered(function);
  return noted(kernel ? host().describe(kernel->name, threads, shared_bytes, &facts) : cudaErrorInvalidDeviceFunction);
}

int most_dynamic_bytes(const void* function, const KernelFacts& facts) {
  return registered(function)->most_dynamic_bytes ?: larger(DEFAULT_SHARED_BYTES - facts.shared_bytes, 0);
}

cudaError_t start(const void* function, const Configuration& asked, void** arguments, dim3 cluster,
                  bool is_cooperative) {
  const dim3 grid = asked.grid, block = asked.block;
  const u64 threads = u64(block.x) * block.y * block.z, blocks = u64(grid.x) * grid.y * grid.z;
  if (!threads || threads > MAX_THREADS || block.z > 64 || !blocks || grid.x >> 31 || grid.y >> 16 || grid.z >> 16) {
    return noted(cudaErrorInvalidConfiguration);
  }
  KernelFacts facts;
  if (const cudaError_t error = describe(function, threads, asked.shared_bytes, facts)) return error;
  if (threads > u64(facts.most_threads)) return noted(cudaErrorLaunchOutOfResources);
  if (asked.shared_bytes > size_t(most_dynamic_bytes(function, facts))) return noted(cudaErrorInvalidValue);
  // A grid that was sized for a real GPU is let through.
  constexpr int MOST_SMS = 192;
  if (is_cooperative && blocks > u64(facts.resident_blocks) * MOST_SMS)
    return noted(cudaErrorCooperativeLaunchTooLarge);
  const u32 shape[] = {grid.x,        grid.y,    grid.z,    block.x,   block.y,
                       block.z,       cluster.x, cluster.y, cluster.z, u32(asked.shared_bytes),
                       is_cooperative};
  emu_queue_on(u64(asked.stream));
  return noted(host().launch(registered(function)->name, shape, arguments));
}

}  // namespace

Symbol* registered(const void* handle) {
  for (Symbol& symbol : symbols) {
    if (symbol.handle == handle) return &symbol;
  }
  return nullptr;
}

extern "C" {

EMU_EXPORT void emu_keep_host() { own_host = emu_host; }

void** __cudaRegisterFatBinary(void*) {
  static void* handle;
  return &handle;
}

void __cudaRegisterFatBinaryEnd(void**) {}
void __cudaUnregisterFatBinary(void**) {}
char __cudaInitModule(void**) { return 1; }
void __cudaRegisterFunction(void**, const char* handle, char*, const char* name) { symbols.add({handle, name}); }

void __cudaRegisterVar(void**, char* handle, char*, const char* name, int, size_t bytes) {
  symbols.add({handle, name, bytes});
}

void __cudaRegisterManagedVar(void**, void** pointer, char*, const char* name, int, size_t bytes) {
  noted(host().locate(name, true, reinterpret_cast<u64*>(pointer)));
  symbols.add({*pointer, name, bytes});
}

unsigned __cudaPushCallConfiguration(dim3 grid, dim3 block, size_t shared_bytes, cudaStream_t stream) {
  configurations[depth++] = {grid, block, shared_bytes, stream};
  return 0;
}

cudaError_t __cudaPopCallConfiguration(dim3* grid, dim3* block, size_t* shared_bytes, cudaStream_t* stream) {
  const Configuration& top = configurations[--depth];
  *grid = top.grid, *block = top.block, *shared_bytes = top.shared_bytes, *stream = top.stream;
  return cudaSuccess;
}

cudaError_t __cudaGetKernel(const void** kernel, const void* function) { return *kernel = function, cudaSuccess; }

cudaError_t cudaLaunchKernel(const void* function, dim3 grid, dim3 block, void** arguments, size_t shared_bytes,
                             cudaStream_t stream) {
  return start(function, {grid, block, shared_bytes, stream}, arguments, {0, 0, 0}, false);
}

cudaError_t __cudaLaunchKernel(const void*, dim3, dim3, void**, size_t, cudaStream_t)
    __attribute__((alias("cudaLaunchKernel")));

cudaError_t cudaLaunchCooperativeKernel(const void* function, dim3 grid, dim3 block, void** arguments,
                                        size_t shared_bytes, cudaStream_t stream) {
  return start(function, {grid, block, shared_bytes, stream}, arguments, {0, 0, 0}, true);
}

cudaError_t cudaLaunchKernelExC(const cudaLaunchConfig_t* config, const void* function, void** arguments) {
  dim3 cluster{0, 0, 0};
  bool is_cooperative = false;
  for (const cudaLaunchAttribute* each = config->attrs; each < config->attrs + config->numAttrs; ++each) {
    const auto& extents = each->val.clusterDim;
    if (each->id == cudaLaunchAttributeClusterDimension) cluster = {extents.x, extents.y, extents.z};
    if (each->id == cudaLaunchAttributeCooperative) is_cooperative = each->val.cooperative;
  }
  return start(function, {config->gridDim, config->blockDim, config->dynamicSmemBytes, config->stream}, arguments,
               cluster, is_cooperative);
}

cudaError_t cudaFuncGetAttributes(cudaFuncAttributes* attributes, const void* function) {
  KernelFacts facts;
  if (const cudaError_t error = describe(function, 0, 0, facts)) return error;
  *attributes = {};
  attributes->numRegs = facts.registers, attributes->sharedSizeBytes = facts.shared_bytes;
  attributes->maxThreadsPerBlock = facts.most_threads;
  attributes->maxDynamicSharedSizeBytes = most_dynamic_bytes(function, facts);
  attributes->ptxVersion = host().ptx_cc, attributes->binaryVersion = host().cc;
  return cudaSuccess;
}

cudaError_t cudaFuncSetAttribute(const void* function, cudaFuncAttribute attribute, int value) {
  KernelFacts facts;
  if (const cudaError_t error = describe(function, 0, 0, facts)) return error;
  if (attribute != cudaFuncAttributeMaxDynamicSharedMemorySize) return cudaSuccess;
  if (value < 0 || value > host().max_shared_bytes - facts.shared_bytes) return noted(cudaErrorInvalidValue);
  registered(function)->most_dynamic_bytes = value;
  return cudaSuccess;
}

cudaError_t cudaFuncSetCacheConfig(const void*, cudaFuncCache) { return cudaSuccess; }

cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, const void* function, int threads,
                                                          size_t shared_bytes) {
  KernelFacts facts = {};
  const cudaError_t error = describe(function, threads, shared_bytes, facts);
  return *blocks = facts.resident_blocks, error;
}

cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int* blocks, const void* function, int threads,
                                                                   size_t shared_bytes, unsigned) {
  return cudaOccupancyMaxActiveBlocksPerMultiprocessor(blocks, function, threads, shared_bytes);
}

}  // extern "C"
}  // namespace emu
