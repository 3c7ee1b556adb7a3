// Raw video as `ffmpeg -f yuv4mpegpipe` writes it: a line that describes the frames, and then for
// each a line and its planes.
#pragma once

#include <cstdio>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "dwell/frame.h"

namespace dwell::cli {

/// Whether an argument is "-", for standard input, has a video's suffix, or starts as Y4M does.
/// It takes nothing out of a pipe.
bool is_video(const std::filesystem::path& path);

/// Its errors are `InputError`, and leave naming the stream to the caller.
class Y4mReader {
 public:
  /// The stream cannot name its matrix. An empty `range` takes the stream's, or else "limited".
  Y4mReader(const std::filesystem::path& path, const std::string& matrix, const std::string& range);

  /// Nothing at the end. The frame lasts until the next call.
  std::optional<Frame> next();
  int64_t height() const { return format_.height; }
  bool has_colour() const { return grey_row_.empty(); }
  /// 0 if the stream does not say.
  double frames_per_second() const { return frames_per_second_; }

 private:
  /// Nothing if the stream has ended before it, and empty if it does not begin with `start`.
  std::optional<std::string> read_line(std::string_view start, const std::string& what);
  void read_field(const std::string& field);

  std::unique_ptr<std::FILE, int (*)(std::FILE*)> file_;
  YuvFormat format_;
  double frames_per_second_ = 0;
  int64_t frames_ = 0;
  size_t frame_bytes_ = 0;
  /// Uninitialised, so that a size which the stream only claims takes no memory.
  std::unique_ptr<uint8_t[]> bytes_;
  /// The U and V of a stream that has only luma.
  std::vector<uint8_t> grey_row_;
};

}  // namespace dwell::cli
