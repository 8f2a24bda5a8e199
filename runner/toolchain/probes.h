// Included ahead of the user's source, so that the lines which follow it can expose its functions.
#pragma once

#include <type_traits>
#include <utility>

#ifndef RUNNER_PROBE_SPACE
#define RUNNER_PROBE_SPACE
#endif

#define RUNNER_EXPORT extern "C" __attribute__((visibility("default")))

namespace runner_probe {

// Does nothing: its mangled name, which stays in the binary, spells out the parameter types.
template <int Index, class... Parameters>
RUNNER_PROBE_SPACE void signature() {}

template <class T, bool = std::is_enum<T>::value>
struct Plain { using type = T; };

template <class T>
struct Plain<T, true> { using type = typename std::underlying_type<T>::type; };

template <class... Parameters>
struct List {};

template <class Result, class... Parameters>
List<typename Plain<typename std::decay<Parameters>::type>::type...> parameters_of(Result (*)(Parameters...));

template <class Result, class... Parameters, std::size_t... I>
long long unpack(Result (*function)(Parameters...), void** arguments, std::index_sequence<I...>) {
  if constexpr (std::is_void<Result>::value) {
    function(*static_cast<typename std::decay<Parameters>::type*>(arguments[I])...);
    return 0;
  } else {
    return static_cast<long long>(function(*static_cast<typename std::decay<Parameters>::type*>(arguments[I])...));
  }
}

template <class Result, class... Parameters>
long long invoke(Result (*function)(Parameters...), void** arguments) {
  return unpack(function, arguments, std::index_sequence_for<Parameters...>());
}

}  // namespace runner_probe
