// How the fronts show text that comes from a model.
#pragma once

#include "base/printable.h"  // IWYU pragma: export
