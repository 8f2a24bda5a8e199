// Has PyTorch take its CPU tensors' memory from the emulator, which then knows the bounds of each.
#include <c10/core/CPUAllocator.h>

extern "C" void* emu_allocate_tensor(unsigned long long bytes);
extern "C" void emu_release_tensor(void* host);

namespace {

struct Allocator final : c10::Allocator {
  c10::DataPtr allocate(size_t bytes) override {
    void* host = bytes ? emu_allocate_tensor(bytes) : nullptr;
    TORCH_CHECK_WITH(OutOfMemoryError, host || !bytes, "out of memory for a tensor of ", bytes, " bytes");
    return {host, host, emu_release_tensor, c10::Device(c10::DeviceType::CPU)};
  }
  c10::DeleterFnPtr raw_deleter() const override { return emu_release_tensor; }
  void copy_data(void* to, const void* from, size_t bytes) const override { default_copy_data(to, from, bytes); }
};

}  // namespace

extern "C" void install() { c10::SetCPUAllocator(new Allocator, UINT8_MAX); }
