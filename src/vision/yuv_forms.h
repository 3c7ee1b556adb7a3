#pragma once

#include <cstdint>

#include "dwell/frame.h"

namespace dwell::vision {

/// The size of the buffer that `yuv_frame` takes.
int64_t yuv_bytes(const YuvFormat& format);

}  // namespace dwell::vision
