// The ways in from Python. Whatever goes wrong inside comes back as a Failure and a message.
#include <setjmp.h>
#include <signal.h>
#include <stdarg.h>

#include "core.h"

namespace emu {
namespace {

constexpr int FAULTS[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGABRT};

// The innermost: host code launches kernels by way of Python.
sigjmp_buf* escape;
char message[2048];

void on_signal(int number, siginfo_t* info, void*) {
  if (number == SIGFPE) fail(Failure::crashed, NO_SITE, "integer division by zero");
  if (number == SIGABRT) fail(Failure::crashed, NO_SITE, "abort() was called");
  if (number != SIGSEGV && number != SIGBUS) fail(Failure::crashed, NO_SITE, "illegal instruction");
  const u64 address = u64(info->si_addr);
  if (!thread && region_near(address)) {
    fail(Failure::crashed, NO_SITE, "host code touches %s, which is device memory: use cudaMemcpy, or a kernel",
         describe(address));
  }
  fail(Failure::crashed, NO_SITE, "illegal memory access: touches %s", describe(address));
}

template <class Work>
Failure guarded(Work work) {
  // Code that overflows its stack leaves the handler none to run on.
  static char handler_stack[128 * 1024];
  stack_t stack = {}, previous_stack;
  stack.ss_sp = handler_stack, stack.ss_size = sizeof handler_stack;
  struct sigaction action = {}, previous[NSIG];
  action.sa_sigaction = on_signal, action.sa_flags = SA_SIGINFO | SA_ONSTACK;
  sigjmp_buf here, *const outer = escape;

  sigaltstack(&stack, &previous_stack);
  for (int fault : FAULTS) sigaction(fault, &action, &previous[fault]);
  const int failure = sigsetjmp(here, 1);
  if (!failure) escape = &here, work();
  escape = outer, thread = nullptr;
  for (int fault : FAULTS) sigaction(fault, &previous[fault], nullptr);
  sigaltstack(&previous_stack, nullptr);
  return Failure(failure);
}

}  // namespace

void fail(Failure kind, Site site, const char* format, ...) {
  char* end = message;
  const auto advance = [&](int written) { end += written < 1024 ? written : 1023; };
  va_list values;
  va_start(values, format);
  advance(vsnprintf(end, 1024, format, values));
  va_end(values);
  if (thread && kind != Failure::unsupported)
    advance(sprintf(end, " (block %llu, thread %u)", block->rank, thread->rank));
  if (site != NO_SITE) sprintf(end, " at " SITE, site);
  siglongjmp(*escape, int(kind));
}

EMU_EXPORT void emu_trap(Site site, const char* what) { fail(Failure::crashed, site, "%s", what); }
EMU_EXPORT void emu_misuse(Site site, const char* what) { fail(Failure::wrong, site, "%s", what); }
EMU_EXPORT void emu_forgive(Site site, const char* what) {
  if (is_new_suspicion(FORGIVEN, site, 0)) add_suspicion(FORGIVEN, "%s, at " SITE, what, site);
}
EMU_EXPORT void emu_lacks(Site site, const char* what) { fail(Failure::unsupported, site, "%s", what); }

// For the stand-in of the CUDA runtime. It returns only to a constructor that runs as its library loads.
EMU_EXPORT void emu_abandon_call() {
  if (escape) fail(Failure::crashed, NO_SITE, "abandoned");
}

EMU_EXPORT Failure emu_launch(const Launch* asked) {
  return guarded([&] { begin_queued_launch(), run_grid(*asked), end_queued_launch(); });
}

EMU_EXPORT Failure emu_call(s64 (*function)(void**), void** arguments, s64* returned) {
  forget_queued_work();
  const Failure failure = guarded([&] { *returned = function(arguments); });
  forget_queued_work();
  return failure;
}

EMU_EXPORT const char* emu_message() { return message; }

}  // namespace emu

// What the stand-in asks of Python. It is set before a library loads, since constructors may already call.
const void* emu_host;
