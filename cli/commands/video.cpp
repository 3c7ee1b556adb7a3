#include "commands/video.h"

#include "data/y4m.h"
#include "dwell/preprocess.h"
#include "report/terminal.h"

namespace dwell::cli {
namespace {

/// From this height on, video is usually in BT.709.
constexpr int64_t kHighDefinition = 720;

Image to_photo(const Frame& frame) {
  Image photo(frame.width, frame.height);
  const TensorInfo target{.shape = {frame.height, frame.width, 3}, .dtype = DType::u8};
  const Tensor pixels = Tensor::borrow(DType::u8, {frame.height, frame.width, 3}, photo.at(0, 0));
  preprocess(frame, target, {.out = pixels});
  return photo;
}

}  // namespace

void run_video(const std::filesystem::path& path, const RunArguments& options,
               const vision::FrameRunner& runner, Answers& answers) {
  Y4mReader video(path, options.matrix.empty() ? "bt601" : options.matrix, options.range);
  if (options.matrix.empty() && video.has_colour() && video.height() >= kHighDefinition) {
    complain(path.string() +
             ": note: reading colours as bt601, which Y4M implies; most video of this " +
             "size needs --matrix bt709");
  }
  for (int64_t number = 0; const std::optional<Frame> frame = video.next(); ++number) {
    const Crop whole(*frame);
    vision::ImageOutputs image = std::move(runner.run(*frame, {&whole, 1}, {}).front());
    Outcome outcome{path, number, std::move(image.outputs), std::move(image.framing)};
    if (!options.draw.empty()) outcome.photo = to_photo(*frame);
    Result result = answers.interpret(std::move(outcome));
    if (video.frames_per_second() > 0) result.seconds = number / video.frames_per_second();
    if (!result.note.empty()) complain(path.string() + ": note: " + result.note);
    print_json(result);
  }
}

}  // namespace dwell::cli
