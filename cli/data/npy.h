// NumPy's .npy format: a magic string, a version, a Python dict literal and the elements.
#pragma once

#include <string>
#include <string_view>

#include "dwell/tensor.h"

namespace dwell::cli {

inline constexpr std::string_view kNpyMagic = "\x93NUMPY";
inline constexpr size_t kMostArrayBytes = size_t{1} << 31;

inline bool is_npy(std::string_view bytes) { return bytes.starts_with(kNpyMagic); }
/// Reads versions 1 to 3, in either byte order, in C or Fortran order. Throws only `InputError`.
Tensor decode_npy(std::string_view bytes);
std::string encode_npy(const Tensor& tensor);

}  // namespace dwell::cli
