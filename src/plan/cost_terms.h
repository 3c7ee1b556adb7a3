// A cost model's prices are data: a struct of named numbers. scripts/fit_costs.py refits them from
// what each term adds to the estimates of a profile.
#pragma once

#include <map>
#include <string>

namespace dwell {

template <class Prices>
struct CostTerm {
  const char* name;
  double Prices::*price;
};

/// Milliseconds by term.
using CostSplit = std::map<std::string, double>;

/// Splits `cycles(prices)` among the terms, by how much it grows with each price. The parts add up
/// to the whole, as doubling all prices doubles an estimate.
template <class Prices, class Terms, class Cycles>
CostSplit split_cost(const Prices& prices, const Terms& terms, const Cycles& cycles) {
  constexpr double kNudge = 1e-4;
  const double whole = cycles(prices);
  CostSplit split;
  for (const CostTerm<Prices>& term : terms) {
    Prices nudged = prices;
    nudged.*term.price *= 1 + kNudge;
    split[term.name] = (cycles(nudged) - whole) / kNudge / (1e6 * prices.gigahertz);
  }
  return split;
}

}  // namespace dwell
