// Before one of PyTorch's headers: sets aside the macros of as_if_cuda.h.
#pragma push_macro("is_cuda")
#undef is_cuda
#pragma push_macro("is_cpu")
#undef is_cpu
#pragma push_macro("get_device")
#undef get_device
#pragma push_macro("cuda")
#undef cuda
#pragma push_macro("kCUDA")
#undef kCUDA
#pragma push_macro("CUDA")
#undef CUDA
#pragma push_macro("AutogradCUDA")
#undef AutogradCUDA
