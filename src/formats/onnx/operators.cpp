#include "formats/onnx/operators.h"

#include <algorithm>
#include <map>
#include <utility>

#include "base/never_destroyed.h"

namespace dwell::onnx {

std::string full_name(std::string_view domain, std::string_view type) {
  return text(domain, domain.empty() ? "" : ".", type);
}

std::vector<Operator> all_operators() {
  std::vector<Operator> rows;
  for (const auto family :
       {activation_operators, constant_operators, conv_operators, elementwise_operators,
        fused_operators, indexing_operators, linear_operators, normalization_operators,
        pool_operators, quantized_operators, recurrent_operators, reduce_operators,
        reshape_operators, resize_operators, selection_operators, sequence_operators}) {
    std::ranges::copy(family(), std::back_inserter(rows));
  }
  return rows;
}

const Operator* find_operator(std::string_view domain, std::string_view type) {
  const auto& by_name = never_destroyed([] {
    std::map<std::pair<std::string_view, std::string_view>, Operator> index;
    for (const Operator& row : all_operators()) index[{row.domain, row.type}] = row;
    return index;
  });
  const auto found = by_name.find({domain, type});
  return found == by_name.end() ? nullptr : &found->second;
}

}  // namespace dwell::onnx
