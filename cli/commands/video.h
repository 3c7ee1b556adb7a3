#pragma once

#include <filesystem>

#include "commands/answers.h"
#include "vision/task/frame_runner.h"

namespace dwell::cli {

/// Prints a line of JSON for each frame of a Y4M stream, as soon as it has run. Throws at the first
/// that fails.
void run_video(const std::filesystem::path& path, const RunArguments& options,
               const vision::FrameRunner& runner, Answers& answers);

}  // namespace dwell::cli
