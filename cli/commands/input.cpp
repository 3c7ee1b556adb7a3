#include "commands/input.h"

#include <cmath>
#include <sstream>

#include "data/files.h"
#include "data/npy.h"
#include "data/npz.h"
#include "dwell/error.h"
#include "inspect/real_values.h"
#include "report/terminal.h"
#include "vision/task/decoding.h"

namespace dwell::cli {
namespace {

/// Empty unless the shapes of the outputs call for a decoder.
std::string request_for_decoder(const Model& model, const vision::Recipe& recipe) {
  if (recipe.is_named) return "";
  try {
    vision::Decoding(model, recipe).check_shapes();
  } catch (const vision::DecoderNeeded& doubt) {
    if (doubt.is_likely_decodable) return doubt.what();
  }
  return "";
}

/// One value stands for all channels, and none for `neutral`.
bool are_alike(const std::vector<double>& a, const std::vector<double>& b, double neutral) {
  constexpr double kRounding = 1e-3;
  for (size_t channel = 0; channel < std::max(a.size(), b.size()); ++channel) {
    const auto of = [&](const std::vector<double>& values) {
      return values.empty() ? neutral : values[channel % values.size()];
    };
    if (std::abs(of(a) - of(b)) > kRounding * std::abs(of(b))) return false;
  }
  return true;
}

std::string as_flags(const PreprocessOptions& pixels) {
  std::ostringstream flags;
  const auto add = [&](const char* flag, const std::vector<double>& values, double neutral) {
    flags << flag << (values.empty() ? neutral : values.front());
    for (size_t channel = 1; channel < values.size(); ++channel) flags << ',' << values[channel];
  };
  add("--mean ", pixels.mean, 0);
  add(" --std ", pixels.std, 1);
  return flags.str();
}

}  // namespace

std::string note_on_statistics(const vision::Recipe& recipe) {
  const PreprocessOptions& used = recipe.pixels;
  const PreprocessOptions& known = recipe.known_pixels;
  if (known.mean.empty() && known.std.empty()) return "";
  if (are_alike(used.mean, known.mean, 0) && are_alike(used.std, known.std, 1)) return "";
  return "using " + as_flags(used) + ", but the model's file or its family has " + as_flags(known);
}

void rethrow_with_flags(const Model& model, const vision::Recipe& recipe) {
  try {
    throw;
  } catch (const vision::StatisticsNeeded& error) {
    std::string advice =
        ". Give what it was trained on:\n"
        "  0 to 1                 --std 255\n"
        "  -1 to 1                --mean 127.5 --std 127.5\n"
        "  ImageNet statistics    --mean 123.675,116.28,103.53 --std 58.395,57.12,57.375\n"
        "  raw pixels, 0 to 255   --mean 0 --std 1";
    // The decoder comes first, as it may bring the statistics.
    if (const std::string request = request_for_decoder(model, recipe); !request.empty()) {
      throw vision::BadStatistics(request + ". Name one with --decoder.\nIf none is right, " +
                                  error.what() + advice);
    }
    if (!recipe.is_named) advice += "\nFor a YOLO or a DETR, give --decoder instead.";
    throw vision::BadStatistics(error.what() + advice);
  } catch (const vision::BadStatistics& error) {
    throw vision::BadStatistics((recipe.has_given_statistics ? "" : "without ") +
                                std::string("--mean and --std: ") + error.what());
  }
}

InputReader::InputReader(const Model& model, const vision::Recipe& recipe)
    : model_(model), recipe_(recipe), feeds_(model.inputs().size()) {
  for (size_t index = 0; index < feeds_.size(); ++index) {
    try {
      feeds_[index].feeding = std::make_unique<vision::Feeding>(model, index, recipe);
    } catch (const InputError&) {
      feeds_[index].refusal = std::current_exception();
    }
  }
}

Input InputReader::read(const std::filesystem::path& path, size_t index) const {
  const std::string bytes = read_file(path);
  if (std::optional<Image> photo = decode_image(bytes)) return from_photo(std::move(*photo), index);
  if (is_npz(bytes)) return std::move(from_archive(bytes, {&index, 1}).front());
  if (!is_npy(bytes)) throw InputError("not a " + kInputKinds + " file");
  return from_array(decode_npy(bytes), index);
}

std::vector<Input> InputReader::read_archive(const std::filesystem::path& path,
                                             std::span<const size_t> indices) const {
  return from_archive(read_file(path), indices);
}

Input InputReader::from_photo(Image photo, size_t index) const {
  try {
    if (feeds_[index].refusal) std::rethrow_exception(feeds_[index].refusal);
  } catch (const vision::BadStatistics&) {
    rethrow_with_flags(model_, recipe_);
  }
  const vision::Feeding& feeding = *feeds_[index].feeding;
  const Frame frame{photo.pixels.get(), photo.height, photo.width};
  const auto [tensor, framing] = feeding.feed(frame);
  Input input{.tensor = tensor, .photo = std::move(photo), .framing = framing};
  const Shape unrounded = feeding.unrounded_shape(Crop(frame));
  if (recipe_.pixels.size.empty() && unrounded != framing.shape) {
    input.note = "the model cannot take " + shape_text(unrounded) + ", so resizing to " +
                 shape_text(framing.shape);
  }
  return input;
}

Input InputReader::from_array(Tensor array, size_t index) const {
  Input input{std::move(array)};
  if (input.tensor.dtype() == DType::f64 && model_.inputs()[index].dtype == DType::f32) {
    Tensor narrowed(DType::f32, input.tensor.shape());
    store_real_values(real_values(input.tensor, std::nullopt), std::nullopt, narrowed);
    input = {.tensor = std::move(narrowed), .note = "converting float64 to float32"};
  }
  const bool is_alone = model_.inputs().size() == 1;
  if (is_alone && (recipe_.has_given_statistics || (recipe_.pixels.bgr && !recipe_.is_named))) {
    add_note(input.note, "mean, std and channel order apply to photos, not to arrays");
  }
  return input;
}

std::vector<Input> InputReader::from_archive(std::string_view bytes,
                                             std::span<const size_t> indices) const {
  const std::map<std::string, Tensor> arrays = decode_npz(bytes);
  std::vector<Input> inputs;
  for (const size_t index : indices) {
    const std::string& name = model_.inputs()[index].name;
    auto found = arrays.find(name);
    // NumPy numbers the arrays that it is given without names.
    if (found == arrays.end() && arrays.size() == indices.size()) {
      found =
          arrays.size() == 1 ? arrays.begin() : arrays.find("arr_" + std::to_string(inputs.size()));
    }
    if (found == arrays.end()) {
      throw InputError("there is no array for input '" + printable(name) + "' among its " +
                       counted(arrays.size(), "array") + ", such as '" +
                       printable(arrays.begin()->first) + "'");
    }
    inputs.push_back(from_array(found->second, index));
  }
  if (arrays.size() > indices.size()) {
    add_note(inputs.front().note, "skipped " + counted(arrays.size() - indices.size(), "array"));
  }
  return inputs;
}

}  // namespace dwell::cli
