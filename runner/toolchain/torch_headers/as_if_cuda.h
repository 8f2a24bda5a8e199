// On the emulator every tensor is on the CPU. These macros have an extension's own code take that for CUDA.
// A macro is not expanded within itself, so each can use the function that it hides.
#define is_cuda() is_cuda() == false
#define is_cpu() is_cpu() == false
#define get_device() get_device() * 0
#define cuda() cpu()
#define kCUDA kCPU
#define CUDA CPU
#define AutogradCUDA AutogradCPU

// A CPU build of PyTorch lacks that file.
#define C10_CUDA_NO_CMAKE_CONFIGURE_FILE
