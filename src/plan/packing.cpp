#include "plan/packing.h"

#include <algorithm>
#include <array>
#include <limits>
#include <map>
#include <numeric>
#include <optional>
#include <set>
#include <utility>

namespace dwell {
namespace {

using Indices = std::vector<size_t>;

constexpr size_t kMostPairsPerSpan = 64;
constexpr int kTriesPerOrder = 8;

/// The highest goes first.
using Priority = int64_t (*)(const Span&);
constexpr Priority kEarliest = [](const Span& span) { return -span.first; };
constexpr std::array<Priority, 4> kOrders = {
    [](const Span& span) { return span.bytes; },
    [](const Span& span) { return span.bytes * (span.last - span.first + 1); },
    kEarliest,
    [](const Span& span) { return span.last; },
};

void sort_by(Priority priority, const std::vector<Span>& spans, Indices& order) {
  std::ranges::stable_sort(order, std::greater(),
                           [&](size_t index) { return priority(spans[index]); });
}

/// For each span those that are live with it, unless they are too many.
std::optional<std::vector<Indices>> contemporaries(const std::vector<Span>& spans,
                                                   const Indices& by_first) {
  std::vector<Indices> met(spans.size());
  size_t pairs = 0;
  for (auto one = by_first.begin(); one != by_first.end(); ++one) {
    for (auto other = one + 1; other != by_first.end(); ++other) {
      if (spans[*other].first > spans[*one].last) break;
      if (++pairs > kMostPairsPerSpan * spans.size()) return std::nullopt;
      met[*one].push_back(*other);
      met[*other].push_back(*one);
    }
  }
  return met;
}

/// Puts each span in turn into the smallest gap that holds it, and returns the offsets.
std::vector<int64_t> fit_in_order(const std::vector<Span>& spans, const Indices& order,
                                  const std::vector<Indices>& met) {
  std::vector<int64_t> offsets(spans.size(), -1);
  std::vector<std::pair<int64_t, int64_t>> taken;
  for (const size_t index : order) {
    taken.clear();
    for (const size_t other : met[index]) {
      if (offsets[other] >= 0) taken.emplace_back(offsets[other], spans[other].bytes);
    }
    std::ranges::sort(taken);
    std::optional<int64_t> best;
    int64_t best_gap = std::numeric_limits<int64_t>::max();
    int64_t end = 0;
    for (const auto& [offset, bytes] : taken) {
      const int64_t gap = offset - end;
      if (gap >= spans[index].bytes && gap < best_gap) {
        best = end;
        best_gap = gap;
      }
      end = std::max(end, offset + bytes);
    }
    offsets[index] = best.value_or(end);
  }
  return offsets;
}

/// The free parts of endless memory.
class Gaps {
 public:
  Gaps() { add(0, std::numeric_limits<int64_t>::max()); }

  /// Takes the start of the smallest gap that is large enough.
  int64_t take(int64_t bytes) {
    const auto [size, offset] = *by_size_.lower_bound({bytes, 0});
    remove(by_offset_.find(offset));
    if (size > bytes) add(offset + bytes, size - bytes);
    return offset;
  }

  void give_back(int64_t offset, int64_t bytes) {
    if (const auto next = by_offset_.find(offset + bytes); next != by_offset_.end()) {
      bytes += remove(next);
    }
    if (auto previous = by_offset_.lower_bound(offset); previous != by_offset_.begin()) {
      --previous;
      if (previous->first + previous->second == offset) {
        offset = previous->first;
        bytes += remove(previous);
      }
    }
    add(offset, bytes);
  }

 private:
  void add(int64_t offset, int64_t bytes) {
    by_offset_.emplace(offset, bytes);
    by_size_.emplace(bytes, offset);
  }

  int64_t remove(std::map<int64_t, int64_t>::iterator gap) {
    const auto [offset, bytes] = *gap;
    by_size_.erase({bytes, offset});
    by_offset_.erase(gap);
    return bytes;
  }

  std::map<int64_t, int64_t> by_offset_;
  std::set<std::pair<int64_t, int64_t>> by_size_;
};

int64_t sweep(std::vector<Span>& spans, const Indices& by_first) {
  Gaps gaps;
  std::multimap<int64_t, const Span*> live;
  int64_t total = 0;
  for (const size_t index : by_first) {
    Span& span = spans[index];
    if (span.bytes == 0) continue;
    for (auto dead = live.begin(); dead != live.end() && dead->first < span.first;
         dead = live.erase(dead)) {
      gaps.give_back(dead->second->offset, dead->second->bytes);
    }
    span.offset = gaps.take(span.bytes);
    live.emplace(span.last, &span);
    total = std::max(total, span.offset + span.bytes);
  }
  return total;
}

}  // namespace

int64_t pack_spans(std::vector<Span>& spans, int64_t least) {
  Indices order(spans.size());
  std::iota(order.begin(), order.end(), 0);
  Indices by_first = order;
  sort_by(kEarliest, spans, by_first);
  const auto met = contemporaries(spans, by_first);
  if (!met || spans.empty()) return sweep(spans, by_first);

  int64_t best = std::numeric_limits<int64_t>::max();
  for (const Priority priority : kOrders) {
    sort_by(priority, spans, order);
    for (int attempt = 0; attempt < kTriesPerOrder; ++attempt) {
      const std::vector<int64_t> offsets = fit_in_order(spans, order, *met);
      const auto end_of = [&](size_t index) { return offsets[index] + spans[index].bytes; };
      const auto top = std::ranges::max_element(order, {}, end_of);
      if (end_of(*top) < best) {
        best = end_of(*top);
        for (size_t index = 0; index < spans.size(); ++index) spans[index].offset = offsets[index];
      }
      if (best == least) return best;
      // The span that ended on top found no gap, so let it choose first.
      std::rotate(order.begin(), top, top + 1);
    }
  }
  return best;
}

}  // namespace dwell
