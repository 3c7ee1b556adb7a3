#include "formats/einsum.h"

#include <algorithm>
#include <cctype>
#include <string>

#include "ops/math/matmul.h"

namespace dwell {
namespace {

constexpr std::string_view kEllipsis = "...";
/// Labels for the axes that an ellipsis stands for. It takes them from the end.
constexpr std::string_view kUnnamed = "0123456789";
constexpr size_t kMostTerms = 64;

/// A tensor, and a label for each of its axes.
struct Term {
  Value* value;
  std::string labels;
};

bool has(std::string_view labels, char label) { return labels.find(label) != std::string::npos; }

/// Those of `labels` that are among `others`, or else those that are not.
std::string filtered(std::string labels, std::string_view others, bool among = true) {
  std::erase_if(labels, [&](char label) { return has(others, label) != among; });
  return labels;
}

std::string spelled_out(std::string labels, int64_t unnamed) {
  const size_t at = labels.find(kEllipsis);
  if (at != std::string::npos) labels.erase(at, kEllipsis.size());
  require(std::ranges::all_of(labels, [](unsigned char label) { return std::isalpha(label) != 0; }),
          "the equation must label axes with letters");
  if (at != std::string::npos && unnamed >= 0 && unnamed <= std::ssize(kUnnamed)) {
    labels.insert(at, kUnnamed.substr(kUnnamed.size() - unnamed));
  }
  for (const char label : labels) {
    require<UnsupportedError>(std::ranges::count(labels, label) == 1,
                              "a diagonal is not supported");
  }
  return labels;
}

std::vector<Term> terms_of(const std::vector<Value*>& inputs, std::string_view list) {
  require<UnsupportedError>(inputs.size() <= kMostTerms, "it has more than ", kMostTerms,
                            " inputs");
  require(std::ranges::count(list, ',') + 1 == std::ssize(inputs),
          "the equation needs one term for each input");
  std::vector<Term> terms;
  for (Value* input : inputs) {
    const std::string written(list.substr(0, list.find(',')));
    list.remove_prefix(std::min(list.size(), written.size() + 1));
    const int64_t named = std::ssize(written) - std::ssize(kEllipsis);
    terms.push_back({input, spelled_out(written, rank_of(*input) - named)});
    require(std::ssize(terms.back().labels) == input->rank(), "the term '", written,
            "' does not fit ", to_string(input->shape));
  }
  return terms;
}

/// Without an arrow, the result has the labels that occur once, in order.
std::string result_of(const std::string& equation, const std::vector<Term>& terms) {
  std::string all;
  for (const Term& term : terms) all += term.labels;
  const std::string unnamed = filtered(std::string(kUnnamed), all);
  if (const size_t arrow = equation.find("->"); arrow != std::string::npos) {
    std::string result = spelled_out(equation.substr(arrow + 2), std::ssize(unnamed));
    require(filtered(result, all) == result, "the result has a label that no input has");
    return result;
  }
  std::string once = filtered(all, kUnnamed, /*among=*/false);
  std::erase_if(once, [&](char label) { return std::ranges::count(all, label) > 1; });
  std::ranges::sort(once);
  return unnamed + once;
}

/// Puts the axes in the order of `labels`, and sums over those that it lacks.
Value* arranged(const Builder& builder, Term term, const std::string& labels) {
  Shape summed;
  for (const char label : filtered(term.labels, labels, /*among=*/false)) {
    summed.push_back(static_cast<int64_t>(term.labels.find(label)));
  }
  if (!summed.empty()) {
    term = {builder.reduce(Reduce::Kind::sum, term.value, summed, /*keep_dims=*/false),
            filtered(term.labels, labels)};
  }
  std::vector<int> order;
  for (const char label : labels) order.push_back(static_cast<int>(term.labels.find(label)));
  return std::ranges::is_sorted(order) ? term.value : builder.transpose(term.value, order);
}

void add_sizes(const Builder& builder, const Term& term, const std::string& labels,
               std::vector<Value*>& sizes) {
  for (const char label : labels) {
    sizes.push_back(builder.size_along(term.value, static_cast<int64_t>(term.labels.find(label))));
  }
}

/// The term as a stack of matrices, where the rows and the columns may each be several axes.
Value* matrices_of(const Builder& builder, const Term& term, const std::string& stack,
                   const std::string& rows, const std::string& columns) {
  std::vector<Value*> sizes;
  add_sizes(builder, term, stack, sizes);
  for (const std::string& group : {rows, columns}) {
    std::vector<Value*> factors;
    add_sizes(builder, term, group, factors);
    Value* size = factors.empty() ? builder.list({1}) : factors[0];
    for (size_t index = 1; index < factors.size(); ++index) {
      size = builder.combine(Function::mul, size, factors[index]);
    }
    sizes.push_back(size);
  }
  return builder.reshape_to(arranged(builder, term, stack + rows + columns), sizes);
}

/// Multiplies two terms, and sums over the labels that are not `needed` later.
Term contract(const Builder& builder, const Term& a, const Term& b, const std::string& needed) {
  const std::string common = filtered(a.labels, b.labels);
  const std::string stack = filtered(common, needed);
  const std::string inner = filtered(common, needed, /*among=*/false);
  const std::string rows = filtered(filtered(a.labels, common, /*among=*/false), needed);
  const std::string columns = filtered(filtered(b.labels, common, /*among=*/false), needed);
  Value* product = builder.add(MatMul(), {matrices_of(builder, a, stack, rows, inner),
                                          matrices_of(builder, b, stack, inner, columns)});
  std::vector<Value*> sizes = {builder.slice(builder.shape_of(product), 0, 0, -2)};
  add_sizes(builder, a, rows, sizes);
  add_sizes(builder, b, columns, sizes);
  return {builder.reshape_to(product, sizes), stack + rows + columns};
}

}  // namespace

Value* add_einsum(const Builder& builder, std::string_view equation,
                  const std::vector<Value*>& inputs) {
  const std::string compact = filtered(std::string(equation), " ", /*among=*/false);
  const std::vector<Term> terms = terms_of(inputs, compact.substr(0, compact.find("->")));
  const std::string result = result_of(compact, terms);
  Term total = terms[0];
  for (size_t next = 1; next < terms.size(); ++next) {
    std::string needed = result;
    for (const Term& later : std::span(terms).subspan(next + 1)) needed += later.labels;
    total = contract(builder, total, terms[next], needed);
  }
  return arranged(builder, total, result);
}

}  // namespace dwell
