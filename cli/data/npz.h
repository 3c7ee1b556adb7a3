// NumPy's .npz format: a zip archive of .npy files.
#pragma once

#include <map>
#include <string>
#include <string_view>

#include "dwell/tensor.h"

namespace dwell::cli {

inline bool is_npz(std::string_view bytes) { return bytes.starts_with("PK"); }
/// At least one array, by name. Throws only `InputError`.
std::map<std::string, Tensor> decode_npz(std::string_view bytes);

}  // namespace dwell::cli
