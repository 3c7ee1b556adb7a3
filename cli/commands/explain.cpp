#include "commands/commands.h"
#include "commands/shapes.h"
#include "commands/stopwatch.h"
#include "data/files.h"
#include "dwell/error.h"
#include "inspect/files.h"
#include "report/report.h"

namespace dwell::cli {

void explain(const ExplainArguments& options) {
  const Stopwatch loading;
  const Model model = load_keeping_files(options.model.path, options.model.load);
  const double load_ms = loading.milliseconds();
  const std::map<std::string, Shape> shapes = input_shapes(model.inputs(), options.shapes);
  const Explanation plan = model.explain(shapes);
  if (!options.html.empty()) {
    if (std::filesystem::exists(options.html) &&
        std::filesystem::equivalent(options.html, options.model.path)) {
      throw InputError("--html would overwrite the model");
    }
    Benchmark timed = time_model(model, shapes, /*profile=*/true);
    timed.model = options.model.path;
    timed.load_ms = load_ms;
    write_file(options.html, make_page(timed, inspect(model, random_inputs(model, shapes))));
  }
  options.model.json ? print_json(model, plan) : print_text(model, plan);
}

}  // namespace dwell::cli
