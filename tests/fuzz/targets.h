// What libFuzzer drives. A target may give a result or throw `Error`: anything else is a finding.
// A mutator keeps a file's structure whole, so that most of its work gets past the parser.
#pragma once

#include <cstdint>
#include <random>
#include <string>
#include <string_view>

namespace dwell::fuzz {

/// An ONNX or a TFLite file.
void try_model(std::string_view bytes);
/// The XML, a null byte and the weights.
void try_openvino(std::string_view bytes);
void try_npy(std::string_view bytes);

using Random = std::minstd_rand;

/// A small number, or one at the edge of a type or a limit.
int64_t telling_number(Random& random);

void mutate_protobuf(std::string& bytes, Random& random);
void mutate_words(std::string& bytes, Random& random);
void mutate_text(std::string& bytes, Random& random);

}  // namespace dwell::fuzz
