#include "cpu/kernels/cell.h"

#include <algorithm>
#include <array>

namespace dwell::cpu {
namespace {

constexpr size_t kMostOperands = 4;
constexpr Instruction kAdd = {Function::add};
constexpr Instruction kSub = {Function::sub};
constexpr Instruction kMul = {Function::mul};

Instruction within(float limit) { return {Function::clamp, -limit, limit}; }

}  // namespace

void Cell::step(Matrix projections) const {
  switch (op.cell) {
    case Recurrent::Cell::gru: return step_gru(projections);
    case Recurrent::Cell::lstm: return step_lstm(projections);
    case Recurrent::Cell::plain:
      multiply(hidden, 0);
      return compute(hidden, 1, {kAdd, within(op.sum_limit), op.activation}, {gates, projections});
  }
}

void Cell::multiply(Matrix state, int index) const {
  product.multiply(state, sequences, weights + (index * product.packed_bytes()),
                   gate(gates, index));
}

void Cell::compute(Matrix result, int width_in_gates, std::initializer_list<Instruction> steps,
                   std::initializer_list<Matrix> operands) const {
  static constexpr std::array<Encoding, kMostOperands> kFloats = {};
  std::array<Stream, kMostOperands> streams;
  std::ranges::transform(operands, streams.begin(), [](Matrix operand) {
    return Stream{operand.data, operand.row_pitch, sizeof(float)};
  });
  routines.formula(
      {steps.begin(), std::ssize(steps), kFloats.data(), {}, reproducible},
      {streams.data(), result.data, result.row_pitch, sequences, width_in_gates * units});
}

void Cell::step_gru(Matrix projections) const {
  const Matrix kept = gates;
  const Matrix reset = gate(gates, 1);
  const Matrix fresh = gate(gates, 2);
  multiply(hidden, 0);
  multiply(hidden, 1);
  compute(gates, 2, {kAdd, kAdd, within(op.sum_limit), op.gate_activation},
          {gates, bias, projections});
  if (op.resets_early) {
    compute(reset, 1, {kMul}, {reset, hidden});
    multiply(reset, 2);
    compute(fresh, 1, {kAdd, kAdd, within(op.sum_limit), op.activation},
            {fresh, gate(bias, 2), gate(projections, 2)});
  } else {
    multiply(hidden, 2);
    compute(fresh, 1, {kAdd, kMul, kAdd, within(op.sum_limit), op.activation},
            {fresh, gate(bias, 2), reset, gate(projections, 2)});
  }
  compute(hidden, 1, {kSub, kMul, kAdd}, {hidden, fresh, kept, fresh});
}

void Cell::finish_any_lstm(Matrix projections) const {
  const Matrix fresh = gate(gates, 3);
  compute(gates, 3, {kAdd, within(op.sum_limit), op.gate_activation}, {gates, projections});
  compute(fresh, 1, {kAdd, within(op.sum_limit), op.activation, kMul},
          {fresh, gate(projections, 3), gate(gates, 0)});
  compute(memory, 1, {kMul, kAdd, within(op.cell_limit)}, {memory, gate(gates, 2), fresh});
  compute(hidden, 1, {op.output_activation, kMul}, {memory, gate(gates, 1)});
}

void Cell::step_lstm(Matrix projections) const {
  for (int index = 0; index < 4; ++index) multiply(hidden, index);
  if (!op.has_usual_functions()) return finish_any_lstm(projections);
  for (int64_t sequence = 0; sequence < sequences; ++sequence) {
    const auto row = [&](Matrix matrix) {
      return reinterpret_cast<float*>(matrix.from_row(sequence).data);
    };
    routines.lstm(row(gates), row(projections), units, row(memory), row(hidden), reproducible);
  }
}

}  // namespace dwell::cpu
