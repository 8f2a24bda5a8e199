// The ways in from Python. Whatever goes wrong inside comes back as a Failure and a message.
#include <dlfcn.h>
#include <setjmp.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>

#include <initializer_list>

#include "runtime.h"

namespace emu {
namespace {

using Entry = long long (*)(void**);

sigjmp_buf escape;
char message[2048];
uintptr_t failed_at;

const void* faulting_instruction([[maybe_unused]] void* context) {
#if defined(__linux__) && defined(__x86_64__)
  return reinterpret_cast<void*>(static_cast<ucontext_t*>(context)->uc_mcontext.gregs[REG_RIP] + 1);
#elif defined(__linux__) && defined(__aarch64__)
  return reinterpret_cast<void*>(static_cast<ucontext_t*>(context)->uc_mcontext.pc + 1);
#else
  return nullptr;
#endif
}

void on_signal(int number, siginfo_t* info, void* context) {
  const void* code = faulting_instruction(context);
  if (number == SIGFPE) fail(Failure::crashed, code, "integer division by zero");
  if (number == SIGSEGV || number == SIGBUS) {
    fail(Failure::crashed, code, "illegal memory access: touches %s", describe_address(info->si_addr));
  }
  fail(Failure::crashed, code, "%s", number == SIGABRT ? "abort() was called" : "illegal instruction");
}

template <class Work>
Failure guarded(Work work) {
  // A thread that overflows its stack leaves the handler none to run on.
  static char handler_stack[128 * 1024];
  static struct sigaction previous[NSIG];
  static stack_t previous_stack;
  const auto faults = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGABRT};
  stack_t stack = {};
  stack.ss_sp = handler_stack, stack.ss_size = sizeof handler_stack;
  struct sigaction action = {};
  action.sa_sigaction = on_signal, action.sa_flags = SA_SIGINFO | SA_ONSTACK;

  sigaltstack(&stack, &previous_stack);
  for (int fault : faults) sigaction(fault, &action, &previous[fault]);
  const int failure = sigsetjmp(escape, 1);
  if (!failure) work();
  for (int fault : faults) sigaction(fault, &previous[fault], nullptr);
  sigaltstack(&previous_stack, nullptr);
  in_kernel = false;
  return Failure(failure);
}

}  // namespace

void fail(Failure kind, const void* code, const char* format, ...) {
  va_list values;
  va_start(values, format);
  const size_t length = vsnprintf(message, sizeof message, format, values);
  va_end(values);
  if (in_kernel && kind != Failure::unsupported && length < sizeof message) {
    snprintf(message + length, sizeof message - length, " (block %llu, thread %u)", (unsigned long long)block_rank,
             thread_rank);
  }
  Dl_info own, found;
  const bool ours = code && dladdr(message, &own) && dladdr(code, &found) && own.dli_fbase == found.dli_fbase;
  // `code` is a return address, which may belong to the next line.
  failed_at = ours ? uintptr_t(code) - 1 - uintptr_t(own.dli_fbase) : 0;
  siglongjmp(escape, int(kind));
}

void unsupported(const char* feature) { fail(Failure::unsupported, nullptr, "%s", feature); }
void trap(const char* what, Site site) { fail(Failure::crashed, nullptr, "%s at %s:%d", what, site.file, site.line); }

extern "C" [[noreturn]] void __assert_fail(const char* condition, const char* file, unsigned line,
                                           const char*) noexcept {
  fail(Failure::crashed, nullptr, "assertion '%s' failed at %s:%u", condition, file, line);
}

EMU_EXPORT Failure emu_launch(Entry kernel, void** arguments, const unsigned* shape, size_t shared_bytes) {
  struct Bound { Entry kernel; void** arguments; } bound{kernel, arguments};
  const auto thread = [](void* context) {
    static_cast<Bound*>(context)->kernel(static_cast<Bound*>(context)->arguments);
  };
  return guarded(
      [&] { run_grid({shape[0], shape[1], shape[2]}, {shape[3], shape[4], shape[5]}, shared_bytes, thread, &bound); });
}

EMU_EXPORT Failure emu_call(Entry function, void** arguments, long long* returned) {
  return guarded([&] { *returned = function(arguments); });
}

EMU_EXPORT void emu_reverse_threads() { reversed = true; }
EMU_EXPORT const char* emu_message() { return message; }
EMU_EXPORT uintptr_t emu_failed_at() { return failed_at; }

}  // namespace emu
