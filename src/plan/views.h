// Nodes that only move elements need no kernel. Looking forwards, the output of most of them is a
// view of the input. Looking backwards, the inputs of a Concat, Reshape or Transpose are parts of
// the output, so that it can be assembled: by copying into the parts, or by producing them there.
#pragma once

#include <optional>
#include <vector>

#include "graph/descriptor.h"
#include "graph/graph.h"

namespace dwell {

/// How many views in a row the planner looks through for a tensor's readers, and how many of the
/// places that a tensor is copied to it keeps in mind. Past these it may make a needless copy, but
/// its time stays linear in the graph's size, and its stack shallow.
inline constexpr int kDeepestViews = 8;
inline constexpr size_t kMostPlaces = 8;

/// Whether the node has no element to make.
bool is_empty(const Node& node);
/// Whether the node's output is a view of input 0, at least when that is dense and planar.
bool is_view(const Node& node);
/// Whether `parts_of` applies.
bool has_parts(const Node& node);

/// Where the output of a node that `is_view` lies, if the pitches of input 0 allow it.
std::optional<Descriptor> view_of(const Node& node, const Descriptor& input);
/// The layout to reorder input 0 to when they do not.
Layout viewable_layout(const Node& node);
/// `view_of` the input as it is, or else of its reorder, which has no buffer yet.
Descriptor view_or_reorder(const Node& node, const Descriptor& input);

/// Where the data inputs lie within `result`, in order, if its pitches allow. No part ever lies in
/// the padding of another part's last block.
std::optional<std::vector<Descriptor>> parts_of(const Node& node, const Descriptor& result);

}  // namespace dwell
