// The dwell program. This file parses the command line, commands/ does the work, data/ turns files
// into tensors and back, and report/ prints.
#include <CLI/CLI.hpp>
#include <cmath>
#include <cstdio>
#include <sstream>

#include "commands/commands.h"
#include "data/files.h"
#include "data/interrupts.h"
#include "report/terminal.h"
#include "system/system.h"

namespace dwell::cli {
namespace {

constexpr int kFailure = 1;
constexpr int kBadUsage = 2;

CLI::Range positive() { return {1, std::numeric_limits<int>::max(), "POSITIVE"}; }

void check_per_channel(const std::string& flag, const std::vector<double>& values) {
  if (values.size() == 2 || values.size() > 3) throw UsageError(flag + " takes one value or three");
  for (const double value : values) {
    if (!std::isfinite(value) || (flag == "--std" && value == 0)) {
      throw UsageError(flag + " cannot be " + brief(value));
    }
  }
}

void prepare_device(const std::string& name) {
  if (name.starts_with("cuda")) load_packaged_nvrtc();
}

CLI::Option* add_path(CLI::App* command, const std::string& name, std::filesystem::path& path,
                      const std::string& purpose) {
  return command->add_option_function<std::string>(
      name, [&path](const std::string& text) { path = utf8_path(text); }, purpose);
}

void add_resources(CLI::App* command, ModelArguments& options) {
  command->add_option("--threads", options.load.threads, "Default: DWELL_THREADS, or every core")
      ->check(positive());
  command
      ->add_option("--memory-limit", options.load.memory_limit,
                   "As 500MiB. Default: 8GiB, or 3/4 of the cgroup's limit")
      ->transform(CLI::AsSizeValue(/*kb_is_1000=*/true).description(""))
      ->type_name("SIZE")
      ->check(CLI::PositiveNumber.description(""));
  command->add_flag("--json", options.json, "Print JSON");
}

CLI::App* add_command(CLI::App& app, const char* name, const char* purpose,
                      ModelArguments& options) {
  CLI::App* command = app.add_subcommand(name, purpose);
  add_path(command, "MODEL", options.path, "An ONNX, TFLite or OpenVINO .xml file")->required();
  command->add_option("--device", options.load.device, "A name from `dwell devices`")
      ->each(prepare_device)
      ->capture_default_str();
  command->add_option("--precision", options.load.precision, "The precision of float layers")
      ->check(CLI::IsMember({"f32", "f16", "bf16"}))
      ->capture_default_str();
  add_resources(command, options);
  return command;
}

void add_shapes(CLI::App* command, std::vector<std::string>& shapes) {
  command->add_option("--shape", shapes, "An input's shape, as 1x3x320x320 or NAME=1x3x320x320")
      ->allow_extra_args(false);
}

/// What these flags leave open comes from the model's file, or else from the decoder's family.
void add_pixels(CLI::App* command, TaskOptions& pixels) {
  command->add_option("--decoder", pixels.decoder, "What the outputs are, if the file does not say")
      ->check(CLI::IsMember(decoders()));
  command->add_option("--fit", pixels.fit, "How a photo of other proportions fills the input")
      ->check(CLI::IsMember({"stretch", "crop", "letterbox", "corner"}));
  command->add_option("--filter", pixels.filter, "Whose bilinear filter resizes it")
      ->check(CLI::IsMember({"pillow", "opencv"}));
  command->add_option("--pad", pixels.pad, "The colour of a letterbox's bars: GREY or R,G,B")
      ->delimiter(',')
      ->check(CLI::Range(0, 255))
      ->allow_extra_args(false);
  command->add_option("--size", pixels.size, "For an input with free sides: HEIGHTxWIDTH")
      ->delimiter('x')
      ->check(positive().description(""))
      ->allow_extra_args(false);
  command->add_option("--mean", pixels.mean, "Subtracted from 0-255 pixels: M or M,M,M")
      ->delimiter(',')
      ->allow_extra_args(false);
  command->add_option("--std", pixels.std, "Divides the result: S or S,S,S. 1 keeps raw pixels")
      ->delimiter(',')
      ->allow_extra_args(false);
  // Bound to the option itself, an absent flag would count as false and hide the model's own order.
  command->add_flag_function(
      "--bgr,!--rgb", [&pixels](int64_t count) { pixels.bgr = count > 0; },
      "Feed channels as blue, green, red, or the reverse");
  command->callback([&pixels] {
    check_per_channel("--mean", pixels.mean);
    check_per_channel("--std", pixels.std);
    if (pixels.pad.size() == 2 || pixels.pad.size() > 3)
      throw UsageError("--pad takes one value or three");
    if (pixels.size.size() == 1) pixels.size.push_back(pixels.size.front());
    if (pixels.size.size() > 2) throw UsageError("--size takes a height and a width");
  });
}

void add_decoding(CLI::App* command, TaskOptions& task) {
  command->add_option("--top", task.top, "How many classes to print")
      ->check(positive())
      ->capture_default_str();
  command->add_option("--score", task.score, "The score that a box needs")
      ->check(CLI::Range(0.0, 1.0));
  command->add_option("--overlap", task.overlap, "The IoU above which the weaker box is dropped")
      ->check(CLI::Range(0.0, 1.0));
  command->add_option("--max-boxes", task.max_boxes, "How many boxes to keep at most")
      ->check(positive())
      ->capture_default_str();
  command
      ->add_option("--keypoints", task.keypoints,
                   "How many an object has, if the file does not say")
      ->check(positive());
}

CLI::App* add_run(CLI::App& app, RunArguments& options) {
  CLI::App* command =
      add_command(app, "run", "Run a model on photos, arrays or video", options.model);
  command
      ->add_option("INPUT", options.inputs,
                   kInputKinds + " files, folders of them, or Y4M video, which - reads from a pipe")
      ->required();
  command->add_flag("-r,--recursive", options.is_recursive, "Also read the folders within folders");
  command->add_option("--input", options.fixed_inputs, "NAME=FILE feeds that input in every run")
      ->allow_extra_args(false);
  add_path(command, "--labels", options.labels, "A file with one class name per line");
  add_pixels(command, options.task);
  add_decoding(command, options.task);
  command->add_option("--matrix", options.matrix, "The video's colour matrix. Default: bt601")
      ->check(CLI::IsMember({"bt601", "bt709", "bt2020"}));
  command->add_option("--range", options.range, "The video's range, in place of its header's")
      ->check(CLI::IsMember({"limited", "full"}));
  add_path(command, "--out", options.out, "A folder that receives each output as .npy");
  add_path(command, "--draw", options.draw, "A folder that receives each photo, marked up");
  return command;
}

CLI::App* add_bench(CLI::App& app, BenchArguments& options) {
  CLI::App* command = add_command(app, "bench", "Time a model", options.model);
  add_shapes(command, options.shapes);
  command->add_flag("--profile", options.profile, "Time each step against its floor");
  return command;
}

CLI::App* add_explain(CLI::App& app, ExplainArguments& options) {
  CLI::App* command = add_command(app, "explain", "Show how a model will run", options.model);
  add_shapes(command, options.shapes);
  add_path(command, "--dump-passes", options.model.load.dump_passes,
           "A folder that receives the graph after each pass");
  add_path(command, "--html", options.html, "A file that receives the timed plan as a web page");
  return command;
}

CLI::App* add_compare(CLI::App& app, CompareArguments& options) {
  CLI::App* command = add_command(app, "compare", "Find where results diverge", options.model);
  command->add_option("INPUT", options.inputs, "A photo or a .npy file for each input")->required();
  command->add_option("--against", options.against, "A device, or a folder of .npy tensors")
      ->each(prepare_device)
      ->capture_default_str();
  command->add_option("--tolerance", options.tolerance, "The relative error that still agrees");
  add_pixels(command, options.pixels);
  return command;
}

CLI::App* add_quantize(CLI::App& app, QuantizeArguments& options) {
  CLI::App* command = app.add_subcommand("quantize", "Turn a float model into one in 8 bits");
  add_path(command, "MODEL", options.model.path, "A float ONNX file")->required();
  command
      ->add_option("INPUT", options.inputs,
                   kInputKinds + " files like the model's real inputs, or folders of them")
      ->required();
  add_path(command, "--out", options.out, "The ONNX file to write")->required();
  command->add_flag("-r,--recursive", options.is_recursive, "Also read the folders within folders");
  add_pixels(command, options.pixels);
  command
      ->add_option("--max-error", options.bounds.max_error, "Layers stay in float until it holds")
      ->check(CLI::Range(1e-6, 1e3))
      ->capture_default_str();
  command
      ->add_option("--min-speedup", options.bounds.min_speedup,
                   "Default: 1.05 if layers stay in float")
      ->check(CLI::Range(0.0, 1e3));
  add_resources(command, options.model);
  return command;
}

int dispatch(const std::vector<std::string>& arguments) {
  CLI::App app("Runs vision models from ONNX, TFLite and OpenVINO files.", "dwell");
  app.set_version_flag("--version", "dwell " DWELL_VERSION);
  app.require_subcommand(1);
  // On Windows too, a path may start with a slash.
  app.allow_windows_style_options(false);
  // The message may quote the name of a file.
  app.failure_message([](const CLI::App* /*command*/, const CLI::Error& error) {
    return printable(error.what()) + "\nRun with --help for more information.\n";
  });
  RunArguments run_options;
  BenchArguments bench_options;
  ExplainArguments explain_options;
  CompareArguments compare_options;
  QuantizeArguments quantize_options;
  const CLI::App* run_command = add_run(app, run_options);
  const CLI::App* quantize_command = add_quantize(app, quantize_options);
  const CLI::App* bench_command = add_bench(app, bench_options);
  const CLI::App* explain_command = add_explain(app, explain_options);
  const CLI::App* compare_command = add_compare(app, compare_options);
  const CLI::App* devices_command =
      app.add_subcommand("devices", "List the devices that can start");
  try {
    app.parse(std::vector(arguments.rbegin(), arguments.rend()));
  } catch (const CLI::ParseError& error) {
    std::ostringstream message;
    const bool is_help = app.exit(error, message, message) == 0;
    write_text(is_help ? stdout : stderr, message.str());
    return is_help ? 0 : kBadUsage;
  }

  if (run_command->parsed() && !run(run_options)) return kFailure;
  if (quantize_command->parsed()) quantize(quantize_options);
  if (bench_command->parsed()) bench(bench_options);
  if (explain_command->parsed()) explain(explain_options);
  if (compare_command->parsed() && !compare(compare_options)) return kFailure;
  if (devices_command->parsed()) list_devices();
  return 0;
}

}  // namespace
}  // namespace dwell::cli

int main(int argc, char** argv) {
  using namespace dwell::cli;
  try {
    watch_for_interrupts();
    return dispatch(start_program(argc, argv));
  } catch (const UsageError& error) {
    complain(error.what());
    return kBadUsage;
  } catch (const std::exception& error) {
    complain(error.what());
    return kFailure;
  }
}
