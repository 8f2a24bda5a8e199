// Included ahead of the user's source, so that the lines which follow it can expose its functions.
#pragma once

#include <type_traits>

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

template <class... Parameters>
struct Overload {
  template <class Result>
  static auto of(Result (*)(Parameters...)) -> Result (*)(Parameters...);
};

// Its debug information spells out each parameter, with the fields of any struct.
template <class... Parameters>
struct Chain {};

template <class First, class... Rest>
struct Chain<First, Rest...> {
  First first;
  Chain<Rest...> rest;
};

template <class... Parameters>
Chain<Parameters...> chain_of(List<Parameters...>);

// All of this is C++11, which a kernel's flags may ask for.
template <int Count, int... I>
struct Indices : Indices<Count - 1, Count - 1, I...> {};

template <int... I>
struct Indices<0, I...> { using Listed = Indices; };

template <class Result, class... Parameters, int... I>
long long unpack(Result (*function)(Parameters...), void** arguments, Indices<0, I...>, std::true_type) {
  (void)function(*static_cast<typename std::decay<Parameters>::type*>(arguments[I])...);
  return 0;
}

template <class Result, class... Parameters, int... I>
long long unpack(Result (*function)(Parameters...), void** arguments, Indices<0, I...>, std::false_type) {
  return static_cast<long long>(function(*static_cast<typename std::decay<Parameters>::type*>(arguments[I])...));
}

template <class Result, class... Parameters>
long long invoke(Result (*function)(Parameters...), void** arguments) {
  using All = typename Indices<sizeof...(Parameters)>::Listed;
  // Nothing, a pointer or a struct can be no status.
  constexpr bool is_dropped = !std::is_enum<Result>::value && !std::is_constructible<long long, Result>::value;
  return unpack(function, arguments, All(), std::integral_constant<bool, is_dropped>());
}

}  // namespace runner_probe
