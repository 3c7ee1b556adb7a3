#include "data/y4m.h"

#include <algorithm>
#include <array>
#include <cerrno>
#include <charconv>
#include <cstring>
#include <map>
#include <sstream>

#include "data/files.h"
#include "dwell/error.h"
#include "inspect/messages.h"
#include "system/system.h"
#include "vision/framing.h"
#include "vision/yuv_forms.h"

namespace dwell::cli {
namespace {

const std::string kOnlyLuma = "mono";
constexpr uint8_t kNoColour = 128;
constexpr std::string_view kSignature = "YUV4MPEG2";
/// All but the first get the advice to convert them.
constexpr auto kVideoSuffixes = std::to_array<std::string_view>(
    {".y4m", ".mp4", ".m4v", ".mov", ".mkv", ".webm", ".avi", ".mpg", ".mpeg", ".ts", ".mts",
     ".flv", ".wmv", ".h264", ".h265", ".hevc"});

int64_t number_in(std::string_view digits, const std::string& field) {
  int32_t number = 0;
  const char* const last = digits.data() + digits.size();
  const auto [end, error] = std::from_chars(digits.data(), last, number);
  if (error == std::errc() && end == last && number >= 0) return number;
  throw InputError("the Y4M header has a damaged field, '" + printable(field) + "'");
}

std::string form_of(const std::string& colour_space) {
  const std::map<std::string, std::string> forms = {
      {"420", "i420"}, {"420jpeg", "i420"}, {"420mpeg2", "i420"},  {"420paldv", "i420"},
      {"422", "i422"}, {"444", "i444"},     {kOnlyLuma, kOnlyLuma}};
  if (forms.contains(colour_space)) return forms.at(colour_space);
  throw InputError("Y4M in the colour space '" + printable(colour_space) +
                   "' is not read; give ffmpeg `-pix_fmt yuv420p`");
}

int leave_open(std::FILE* /*file*/) { return 0; }
int close_stream(std::FILE* file) { return std::fclose(file); }

bool starts_as_y4m(const std::filesystem::path& path) {
  const std::string start = peek(path, kSignature.size());
  return !start.empty() && kSignature.starts_with(start);
}

}  // namespace

bool is_video(const std::filesystem::path& path) {
  return path == "-" || std::ranges::count(kVideoSuffixes, lower_case_suffix(path)) > 0 ||
         starts_as_y4m(path);
}

Y4mReader::Y4mReader(const std::filesystem::path& path, const std::string& matrix,
                     const std::string& range)
    : file_(path == "-" ? stdin : open_stream(path, "rb"), path == "-" ? leave_open : close_stream),
      format_{.form = "i420", .matrix = matrix, .range = "limited"} {
  if (!file_) throw InputError(std::strerror(errno));
  const std::string advice = "; write it with `ffmpeg -i VIDEO -f yuv4mpegpipe -`";
  if (is_terminal(file_.get())) throw InputError("a terminal is no Y4M stream" + advice);
  const std::optional<std::string> header = read_line(kSignature, "the Y4M header");
  if (!header) throw InputError("the stream is empty" + advice);
  if (header->empty()) throw InputError("not a Y4M stream" + advice);
  std::istringstream fields(*header);
  for (std::string field; fields >> field;) read_field(field);
  if (!range.empty()) format_.range = range;

  check_image_size("the stream's frame", format_.width, format_.height);
  if (format_.form == kOnlyLuma) grey_row_.assign(format_.width, kNoColour);
  frame_bytes_ = has_colour() ? vision::yuv_bytes(format_) : format_.width * format_.height;
  bytes_ = std::make_unique_for_overwrite<uint8_t[]>(frame_bytes_);
}

void Y4mReader::read_field(const std::string& field) {
  const std::string value = field.substr(1);
  if (field[0] == 'W') format_.width = number_in(value, field);
  if (field[0] == 'H') format_.height = number_in(value, field);
  if (field[0] == 'C') format_.form = form_of(value);
  if (field == "XCOLORRANGE=FULL") format_.range = "full";
  if (const size_t colon = value.find(':'); field[0] == 'F' && colon != value.npos) {
    const int64_t frames = number_in(value.substr(0, colon), field);
    const int64_t seconds = number_in(value.substr(colon + 1), field);
    frames_per_second_ = seconds > 0 ? static_cast<double>(frames) / seconds : 0;
  }
}

std::optional<std::string> Y4mReader::read_line(std::string_view start, const std::string& what) {
  constexpr size_t kLongestLine = 4096;
  std::string line;
  for (int letter = std::fgetc(file_.get()); letter != '\n'; letter = std::fgetc(file_.get())) {
    if (std::ferror(file_.get()) != 0) throw InputError(std::strerror(errno));
    if (letter == EOF && line.empty()) return std::nullopt;
    if (letter == EOF) throw InputError("the stream is cut off in " + what);
    line += static_cast<char>(letter);
    if (!start.starts_with(line.substr(0, start.size())) || line.size() > kLongestLine) return "";
  }
  return line.starts_with(start) ? line : "";
}

std::optional<Frame> Y4mReader::next() {
  const std::string what = "frame " + std::to_string(frames_++);
  const std::optional<std::string> line = read_line("FRAME", what);
  if (!line) return std::nullopt;
  const std::string size = std::to_string(format_.width) + "x" + std::to_string(format_.height);
  if (line->empty()) {
    throw InputError(what + " does not start with FRAME, so the stream is damaged, or its frames " +
                     "are not " + size + " pixels in " + format_.form + " as its header says");
  }
  const size_t count = std::fread(bytes_.get(), 1, frame_bytes_, file_.get());
  if (std::ferror(file_.get()) != 0) throw InputError(std::strerror(errno));
  if (count < frame_bytes_) {
    throw InputError("the stream is cut off in " + what + ", after " + std::to_string(count) +
                     " of its " + std::to_string(frame_bytes_) + " bytes");
  }
  if (has_colour()) return yuv_frame({bytes_.get(), frame_bytes_}, format_);
  return Frame{.pixels = bytes_.get(),
               .height = format_.height,
               .width = format_.width,
               .channels = 1,
               .chroma = Chroma{.u = grey_row_.data(),
                                .v = grey_row_.data(),
                                .matrix = format_.matrix,
                                .range = format_.range}};
}

}  // namespace dwell::cli
