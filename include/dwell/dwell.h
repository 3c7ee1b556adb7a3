#pragma once

#include "dwell/answer.h"
#include "dwell/error.h"
#include "dwell/frame.h"
#include "dwell/metadata.h"
#include "dwell/model.h"
#include "dwell/preprocess.h"
#include "dwell/quantize.h"
#include "dwell/task.h"
#include "dwell/tensor.h"
