// After it: undoes hide_macros.h.
#pragma pop_macro("is_cuda")
#pragma pop_macro("is_cpu")
#pragma pop_macro("get_device")
#pragma pop_macro("cuda")
#pragma pop_macro("kCUDA")
#pragma pop_macro("CUDA")
#pragma pop_macro("AutogradCUDA")
