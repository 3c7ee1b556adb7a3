// Trained weights hold subnormals, and each costs over a hundred cycles on many processors. So the
// layers with such weights take them as zero, and so does what only feeds those layers. Everything
// else keeps them, as a logarithm, a quotient or a comparison can tell them from zero.
#pragma once

#include "graph/graph.h"
#include "platform/float_mode.h"

namespace dwell::cpu {

Subnormals subnormals_in(const Node& node);

}  // namespace dwell::cpu
