// Runs a float classifier with a fixed input shape on a grey image, and prints the best class.
#include <dwell/dwell.h>

#include <algorithm>
#include <cstdio>

int main(int argc, char** argv) {
  if (argc != 2) {
    std::fputs("usage: best_class MODEL\n", stderr);
    return 2;
  }
  try {
    const dwell::Model model = dwell::Model::load(argv[1]);
    const dwell::TensorInfo& input = model.inputs().at(0);
    if (model.outputs().at(0).dtype != dwell::DType::f32) throw dwell::Error("not a float model");
    dwell::Shape shape;
    for (const dwell::Dimension& size : input.shape) shape.push_back(std::get<int64_t>(size));
    dwell::Tensor image(dwell::DType::f32, shape);
    std::ranges::fill(image.elements<float>(), 0.5F);

    const auto outputs = model.run({{input.name, image}});
    const auto scores = outputs.at(model.outputs().at(0).name).elements<float>();
    if (scores.empty()) throw dwell::Error("the model scores no class");
    const auto best = std::ranges::max_element(scores);
    std::printf("class %td, score %g\n", best - scores.begin(), *best);
  } catch (const dwell::Error& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
  }
}
