// What a GPU's driver does for a kernel: printf, assert, malloc and free.
#include "core.h"

namespace emu {
namespace {

template <class T>
T& slot(void** slots, int index) {
  return *static_cast<T*>(slots[index]);
}

const char* text_at(Site site, u64 address) {
  return address ? reinterpret_cast<const char*>(locate(address, 1, site << SITE_SHIFT).host) : "(null)";
}

// Each is aligned to its own size.
struct Arguments {
  Site site;
  u64 address;
  int count;

  template <class T>
  T next() {
    address = (address + sizeof(T) - 1) / sizeof(T) * sizeof(T) + sizeof(T), ++count;
    return *reinterpret_cast<T*>(locate(address - sizeof(T), sizeof(T), site << SITE_SHIFT).host);
  }
};

// Prints one conversion, which starts at its %, and returns where the format goes on.
const char* print_conversion(const char* start, Arguments& arguments) {
  const char* end = start + 1 + strspn(start + 1, "#0- +123456789.*hlzjt");
  char format[96], *out = format;
  for (const char* at = start; at <= end && *at && out < format + 64; ++at) {
    out += *at == '*' ? sprintf(out, "%d", arguments.next<int>()) : sprintf(out, "%c", *at);
  }
  if (*end == 's') {
    printf(format, text_at(arguments.site, arguments.next<u64>()));
  } else if (*end && strchr("fFeEgGaA", *end)) {
    printf(format, arguments.next<double>());
  } else if (*end && strchr("diouxXcp", *end)) {
    strpbrk(format, "lzjtp") ? printf(format, arguments.next<u64>()) : printf(format, arguments.next<u32>());
  } else {
    fputs(*end == '%' ? "%" : format, stdout);
  }
  return *end ? end + 1 : end;
}

}  // namespace

EMU_EXPORT void emu_vprintf(Site site, void** slots) {
  Arguments arguments{site, slot<u64>(slots, 2)};
  for (const char* at = text_at(site, slot<u64>(slots, 1)); *at;) {
    if (*at == '%')
      at = print_conversion(at, arguments);
    else
      putchar(*at++);
  }
  if (slots[0]) slot<int>(slots, 0) = arguments.count;
}

EMU_EXPORT void emu_assertfail(Site site, void** slots) {
  fail(Failure::crashed, NO_SITE, "assertion '%s' failed at %s:%u", text_at(site, slot<u64>(slots, 1)),
       text_at(site, slot<u64>(slots, 2)), slot<u32>(slots, 3));
}

EMU_EXPORT void emu_malloc(Site, void** slots) {
  slot<u64>(slots, 0) = emu_allocate("memory from malloc", slot<u64>(slots, 1), Owner::kernel, false);
}

EMU_EXPORT void emu_free(Site site, void** slots) {
  const u64 address = slot<u64>(slots, 1);
  if (address && !emu_release(address, Owner::kernel)) fail(Failure::crashed, site, "frees what malloc did not give");
}

}  // namespace emu
