#include "data/npz.h"

#include <limits>

#include "data/files.h"
#include "data/npy.h"
#include "inspect/archives.h"
#include "inspect/messages.h"

namespace dwell::cli {

std::map<std::string, Tensor> decode_npz(std::string_view bytes) {
  constexpr std::string_view kSuffix = ".npy";
  std::map<std::string, std::string> files;
  try {
    files = unzip({reinterpret_cast<const uint8_t*>(bytes.data()), bytes.size()},
                  std::numeric_limits<int32_t>::max());
  } catch (const Error& error) {
    throw InputError(error.what());
  }
  std::map<std::string, Tensor> arrays;
  for (const auto& file : files) {
    const std::string& name = file.first;
    if (!name.ends_with(kSuffix)) continue;
    arrays[name.substr(0, name.size() - kSuffix.size())] =
        naming(utf8_path(printable(name)), [&] { return decode_npy(file.second); });
  }
  if (arrays.empty()) throw InputError("not a .npz file with arrays, or one that is cut off");
  return arrays;
}

}  // namespace dwell::cli
