// Shared memory. Blocks run one at a time, so one copy serves them all; each finds it poisoned.
#include <string.h>

#include <vector>

#include "runtime.h"

namespace emu {
namespace {

constexpr size_t CANARY_BYTES = 1024;
constexpr int POISON = 0xff, CANARY = 0xfe;

struct Span { unsigned char* start; size_t bytes; };

std::vector<Span>& variables() {
  // Variables at file scope register themselves while the library loads, in no set order.
  static std::vector<Span> all;
  return all;
}

size_t dynamic_bytes;

}  // namespace

alignas(1024) unsigned char dynamic_shared[2 * MAX_SHARED_BYTES];

SharedVariable::SharedVariable(const volatile void* address, size_t bytes) {
  variables().push_back({(unsigned char*)address, bytes});
  memset(variables().back().start, POISON, bytes);
}

void begin_shared(size_t bytes) {
  dynamic_bytes = bytes;
  memset(dynamic_shared, POISON, bytes);
  memset(dynamic_shared + bytes, CANARY, CANARY_BYTES);
  for (const Span& variable : variables()) memset(variable.start, POISON, variable.bytes);
}

void check_shared_overrun() {
  const unsigned char* canary = dynamic_shared + dynamic_bytes;
  if (canary[0] == CANARY && !memcmp(canary, canary + 1, CANARY_BYTES - 1)) return;
  fail(Failure::wrong, nullptr, "writes past the %zu bytes of dynamic shared memory that the step's 'shared' asks for",
       dynamic_bytes);
}

void check_dynamic_shared(const void* address, size_t bytes, const char* verb, const void* code) {
  const size_t offset = uintptr_t(address) - uintptr_t(dynamic_shared);
  if (offset < sizeof dynamic_shared && offset + bytes > dynamic_bytes) {
    fail(Failure::wrong, code, "%s byte %zu of dynamic shared memory, which has %zu", verb, offset + bytes - 1,
         dynamic_bytes);
  }
}

bool is_shared(const void* address) {
  for (const Span& variable : variables()) {
    if (uintptr_t(address) - uintptr_t(variable.start) < variable.bytes) return true;
  }
  return uintptr_t(address) - uintptr_t(dynamic_shared) < dynamic_bytes;
}

}  // namespace emu
