#include "commands/commands.h"
#include "commands/shapes.h"
#include "data/files.h"
#include "dwell/error.h"
#include "report/report.h"

namespace dwell::cli {

void explain(const ExplainArguments& options) {
  const Model model = Model::load(options.model.path, options.model.load);
  const std::map<std::string, Shape> shapes = input_shapes(model.inputs(), options.shapes);
  const Explanation plan = model.explain(shapes);
  if (!options.html.empty()) {
    if (std::filesystem::exists(options.html) &&
        std::filesystem::equivalent(options.html, options.model.path)) {
      throw InputError("--html would overwrite the model");
    }
    std::vector<Shape> in_order;
    for (const TensorInfo& input : model.inputs()) in_order.push_back(shapes.at(input.name));
    const Inspection inspection = inspect(options.model.path, options.model.load, in_order);
    const Benchmark timed = time_model({options.model, options.shapes, /*profile=*/true});
    write_file(options.html, make_page(timed, inspection));
  }
  options.model.json ? print_json(model, plan) : print_text(model, plan);
}

}  // namespace dwell::cli
