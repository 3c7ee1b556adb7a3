// The reader of zip archives, for .npz files.
#pragma once

#include "formats/zip.h"  // IWYU pragma: export
