// The reader of zip archives, for .npz files.
#pragma once

#include "formats/tflite/zip.h"  // IWYU pragma: export
