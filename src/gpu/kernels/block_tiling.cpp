#include "gpu/kernels/block_tiling.h"

#include <algorithm>

namespace dwell::gpu {
namespace {

constexpr int64_t kMostExpandTiles = 7;

/// The ways to cut one axis into tiles of whole patches.
std::vector<BlockAxis> cuts_of(const BlockProblem& p, size_t axis, int64_t patch) {
  const WindowAxis& window = p.window[axis];
  const int64_t out = ceil_div(p.out[2 + axis], window.dilation);
  std::vector<BlockAxis> cuts;
  for (const int64_t most : {2, 4, 7, 8, 14, 16, 28}) {
    const int64_t tile = round_up(ceil_div(out, ceil_div(out, most)), patch);
    if (!cuts.empty() && cuts.back().tile == tile) continue;
    BlockAxis cut{patch, tile, (tile - 1) * window.stride + window.size, 1};
    for (int64_t first = 0; window.dilation == 1 && first < out; first += tile) {
      const int64_t start = first * window.stride - window.pad_begin;
      const int64_t inside =
          std::min(p.in[2 + axis], start + cut.window) - std::max<int64_t>(start, 0);
      cut.source = std::max(cut.source, inside);
    }
    if (window.dilation > 1)
      cut.source = std::min(cut.window, ceil_div(p.in[2 + axis], window.dilation));
    if (p.has_free_sizes) cut.source = cut.window;
    cuts.push_back(cut);
  }
  return cuts;
}

/// Fills in a tiling, and counts its work layer by layer.
class Estimate {
 public:
  Estimate(const BlockProblem& problem, const BlockTiling& tiling, const Facts& facts)
      : t(tiling), p_(problem), facts_(facts), lanes_(lanes_of(problem.type)) {
    t.chunks = round_up(ceil_div(p_.out[1], t.chunk), t.splits);
    chunks_ = t.chunks / t.splits;
    // With an expansion, the pitch spreads the stores of its sums over all banks.
    t.window_pitch = t.chunk / lanes_ + (p_.expand_steps > 0 ? 4 : 0);
    t.window_words = t.y.window * t.x.window * t.window_pitch;
    const int64_t pixels = p_.out[0] * p_.out[2] * p_.out[3];
    const int64_t in_pixels = p_.in[0] * p_.in[2] * p_.in[3];
    work = {.groups = p_.out[0] * count_tiles(p_.out[2], t.y, p_.window[0]) *
                      count_tiles(p_.out[3], t.x, p_.window[1]) * t.splits,
            .warps = t.warps,
            .instructions = 50.0 * t.warps,
            .barriers = 2.0 * chunks_,
            .memory_bytes =
                4.0 * in_pixels * (p_.expand_steps > 0 ? 8 * p_.expand_steps : p_.in[1] / lanes_) +
                4.0 * pixels * (p_.out_channels > 0 ? p_.out_channels : p_.out[1]) / lanes_};
    if (p_.expand_steps > 0) {
      add_expansion();
    } else {
      add_window();
    }
    add_filter();
    if (p_.out_channels > 0) add_projection();
    work.registers += 24 + passing_registers_;
    work.local_bytes += 4 * (t.window_words + t.filtered_words) + p_.table_bytes;
  }

  BlockTiling t;
  Work work;

 private:
  /// Returns the rounds that one gather takes.
  int64_t add_gather(int64_t pixels, int64_t units, int64_t repeats) {
    const int64_t threads = 32 * t.warps;
    const int64_t rounds =
        p_.has_runs ? ceil_div(pixels * units, threads) : ceil_div(pixels, threads) * units;
    work.instructions += repeats * rounds * t.warps * p_.unit_instructions;
    work.transfers += repeats * pixels * units / 32.0 * (p_.has_runs ? 10 : 12 * lanes_);
    work.cache_bytes += 16.0 * repeats * pixels * units;
    return rounds;
  }

  void add_window() {
    const int64_t rounds = add_gather(t.y.window * t.x.window, t.chunk / (4 * lanes_), chunks_);
    work.waits += 1 + 0.5 * chunks_;
    (chunks_ > 1 ? work.registers : passing_registers_) += 5 * rounds;
  }

  void add_expansion() {
    const int64_t pixels = t.y.source * t.x.source;
    const int64_t rounds = add_gather(pixels, 2 * p_.expand_steps, 1);
    const int64_t tiles_each = ceil_div(ceil_div(pixels, 8), 32 * t.warps / t.chunk);
    t.expand_rounds = ceil_div(tiles_each, kMostExpandTiles);
    t.expand_tiles = ceil_div(tiles_each, t.expand_rounds);
    const int64_t batches = ceil_div(pixels, 8 * t.expand_tiles);
    const double calls = chunks_ * batches * t.chunk / 32.0;
    const double fragments = calls * p_.expand_steps * p_.terms;
    work.add_products(fragments * t.expand_tiles, fragments,
                      calls * p_.expand_steps * t.expand_tiles, p_.type, facts_);
    work.instructions +=
        calls * t.expand_tiles * 2 * (p_.expand_instructions + 2) + 24.0 * t.warps * tiles_each;
    work.transfers += calls * t.expand_tiles * 8 / lanes_ + t.window_words / 64.0;
    work.cache_bytes += 32.0 * chunks_ * t.chunk * p_.expand_steps * p_.terms;
    work.waits += 1 + 0.5 * chunks_ * ceil_div(p_.expand_steps, 4);
    work.barriers += 1;
    work.local_bytes += batches * 8 * t.expand_tiles * 32 * (p_.expand_steps | 1);
    work.registers += 2 * tiles_each;
    passing_registers_ = std::max(
        4 * rounds, 8 * t.expand_tiles + 8 * p_.terms * std::min<int64_t>(p_.expand_steps, 3));
  }

  void add_filter() {
    const auto [rows, columns] = p_.window;
    const int64_t in_rows = (t.y.patch - 1) * rows.stride + rows.size;
    const int64_t inputs = in_rows * ((t.x.patch - 1) * columns.stride + columns.size);
    const int64_t outputs = t.y.patch * t.x.patch;
    const int64_t taps = rows.size * columns.size;
    const int64_t patches = t.y.tile * t.x.tile / outputs;
    const int64_t words = 4 / lanes_;
    const int64_t sum_words = 4 / lanes_of(p_.filter_type);
    // Inputs that are narrower than the sums are converted first.
    int64_t arithmetic = (outputs * taps + (sum_words > words ? inputs : 0)) * sum_words;
    int64_t weight_words = taps * sum_words;
    int64_t registers =
        sum_words * (outputs + columns.size * std::min(rows.size, in_rows - rows.size + 2));
    if (p_.type == Type::u8) {
      // A dot product issues at half rate.
      const int64_t planes = columns.size * ceil_div(rows.size + 1, 4) * p_.terms;
      arithmetic = 8 * outputs * planes + 2 * inputs;
      weight_words = 4 * t.y.patch * planes;
      registers = 4 * outputs + 4 * t.y.patch * columns.size * p_.terms;
    }
    // A warp reads several patches at once if the chunk is narrow, and they may share banks.
    const int64_t chunk_words = t.chunk / lanes_;
    const int64_t apart = t.x.patch * columns.stride * t.window_pitch % 32;
    const double conflict = chunk_words >= 32 || apart == chunk_words ? 1 : 1.8;
    const int64_t rounds = ceil_div(patches * t.chunk / 4, 32 * t.warps);
    const double calls = chunks_ * ceil_div(patches * t.chunk / 4, 32);
    const double finish =
        p_.filter_instructions + (p_.out_channels > 0 ? 1 : 5) + (p_.sums ? 8 : 0);
    work.instructions +=
        chunks_ * rounds * t.warps * (inputs + arithmetic + taps + outputs * finish + 20);
    work.transfers += calls * ((inputs * conflict + 2 * outputs) * words + weight_words);
    work.cache_bytes += 1.0 * chunks_ * t.chunk * weight_words;
    work.waits += 0.5 * chunks_;
    if (p_.sums) {
      t.filtered_words = patches * t.chunk;
      work.barriers += chunks_ * patches / 16.0;
    }
    passing_registers_ = std::max(passing_registers_, registers + 12);
  }

  void add_projection() {
    const int64_t pixels = t.y.tile * t.x.tile;
    const int64_t steps = t.chunk / (8 * lanes_);
    t.panels = ceil_div(ceil_div(p_.out_channels, 32), t.panel_warps);
    t.tiles = ceil_div(ceil_div(pixels, 8), t.warps / t.panel_warps);
    t.filtered_words = round_up(pixels, 8 * t.tiles) * 8 * (steps | 1);
    const double calls = chunks_ * steps * t.warps;
    const double quads = 2.0 * t.warps * t.panels * t.tiles;
    work.add_products(calls * t.panels * t.tiles * p_.terms, calls * t.panels * p_.terms,
                      calls * t.tiles, p_.type, facts_);
    work.instructions += quads * (p_.project_instructions + 14);
    work.transfers += 4 * quads;
    work.cache_bytes += 1024.0 * chunks_ * steps * t.panels * t.panel_warps * p_.terms;
    work.waits += 1 + 0.5 * chunks_ * ceil_div(steps * t.panels, 4);
    work.registers += t.panels * (8 * t.tiles + (p_.type == Type::u8 ? 4 : 0));
  }

  const BlockProblem& p_;
  const Facts& facts_;
  int64_t lanes_;
  /// Those of one group.
  int64_t chunks_ = 0;
  /// The most that any one layer needs, beside those that last.
  int64_t passing_registers_ = 0;
};

void offer_divisions(const BlockProblem& p, BlockTiling t, const Facts& facts,
                     Cheapest<BlockTiling>& best) {
  const auto offer = [&] {
    const Estimate estimate(p, t, facts);
    best.offer(estimate.t, estimate.work, facts);
  };
  const int64_t lanes = lanes_of(p.type);
  const int64_t narrowest = p.expand_steps > 0 ? 32 : (p.out_channels > 0 ? 8 : 4) * lanes;
  const int64_t patches = t.y.tile / t.y.patch * (t.x.tile / t.x.patch);
  for (t.chunk = narrowest; t.chunk <= 128 && (t.chunk == narrowest || t.chunk < 2 * p.out[1]);
       t.chunk *= 2) {
    if (4 * t.y.window * t.x.window * t.chunk / lanes > facts.local_bytes) return;
    if (t.chunk > kWarpThreads * t.warps) return;
    if (patches * t.chunk > 16 * 128 * t.warps) return;
    if (p.out_channels > 0) {
      for (t.panel_warps = 1; t.panel_warps <= t.warps && 16 * t.panel_warps < p.out_channels + 16;
           t.panel_warps *= 2) {
        offer();
      }
      continue;
    }
    const int64_t chunks = ceil_div(p.out[1], t.chunk);
    t.splits = 0;
    for (const int64_t each : {chunks, ceil_div(chunks, 2), int64_t{3}, int64_t{1}}) {
      if (ceil_div(chunks, each) <= t.splits) continue;
      t.splits = ceil_div(chunks, each);
      offer();
    }
  }
}

}  // namespace

Cheapest<BlockTiling> choose_block_tiling(const BlockProblem& problem, const Facts& facts) {
  Cheapest<BlockTiling> best;
  for (const auto& [rows, columns] :
       {std::pair(1, 1), {1, 2}, {2, 2}, {1, 4}, {2, 4}, {4, 4}, {1, 7}, {2, 7}}) {
    const std::vector<BlockAxis> column_cuts = cuts_of(problem, 1, columns);
    for (const BlockAxis& y : cuts_of(problem, 0, rows)) {
      for (const BlockAxis& x : column_cuts) {
        if (y.tile > 2 * x.tile) continue;
        for (int64_t warps = fewest_warps(4, facts); warps <= 16; warps *= 2) {
          offer_divisions(problem, {.y = y, .x = x, .warps = warps}, facts, best);
        }
      }
    }
  }
  return best;
}

}  // namespace dwell::gpu
