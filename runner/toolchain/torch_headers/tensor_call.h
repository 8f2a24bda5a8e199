// Makes an operator of a function that takes tensors and numbers, for a `call` step.
#pragma once

#include <torch/library.h>
#include <torch/types.h>

namespace runner_probe {

// Tensors and numbers come apart, each in the order of the function's parameters.
struct Given {
  c10::List<std::optional<at::Tensor>> tensors;
  at::ArrayRef<at::Scalar> numbers;
  size_t next_tensor = 0, next_number = 0;

  template <class T>
  T take() {
    if constexpr (std::is_arithmetic_v<T>) {
      TORCH_CHECK(next_number < numbers.size(), "the function takes more numbers than args has");
      return numbers[next_number++].to<std::conditional_t<std::is_integral_v<T>, int64_t, double>>();
    } else {
      static_assert(std::is_convertible_v<at::Tensor, T>, "a call with tensors takes only tensors and numbers");
      TORCH_CHECK(next_tensor < tensors.size(), "the function takes more tensors than args has");
      const std::optional<at::Tensor> tensor = tensors.get(next_tensor++);
      return tensor ? T(*tensor) : T();
    }
  }
};

using Tensors = std::vector<at::Tensor>;

inline Tensors listed(const at::Tensor& one) { return {one}; }
inline Tensors listed(const Tensors& all) { return all; }
template <class... Each>
Tensors listed(const std::tuple<Each...>& all) {
  return std::apply([](const auto&... each) { return Tensors{each...}; }, all);
}

template <class Result, class... Parameters>
Tensors call_with(Result (*function)(Parameters...), Given given) {
  // Braces evaluate from left to right.
  std::tuple<std::decay_t<Parameters>...> arguments{given.take<std::decay_t<Parameters>>()...};
  TORCH_CHECK(given.next_tensor == given.tensors.size() && given.next_number == given.numbers.size(),
              "args has more than the function takes");
  if constexpr (std::is_void_v<Result>)
    return std::apply(function, arguments), Tensors();
  else
    return listed(std::apply(function, arguments));
}

template <auto function>
Tensors tensor_call(const c10::List<std::optional<at::Tensor>>& tensors, at::ArrayRef<at::Scalar> numbers) {
  return call_with(function, {tensors, numbers});
}

}  // namespace runner_probe
