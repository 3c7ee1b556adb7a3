#pragma once

#include "data/image.h"
#include "dwell/answer.h"

namespace dwell::cli {

/// Marks a photo with an answer's boxes or class map. Each class has a colour.
void draw(Image& photo, const Answer& answer);

}  // namespace dwell::cli
