// How the fronts show text that comes from a model.
#pragma once

#include "graph/printable.h"  // IWYU pragma: export
