// An item of items.cl is a quad of the output, which `produce` and `finish` compute.

INLINE void compute(const Args a, uint index) {
  const Quad q = quad_at(index, OUT_C, OUT_H, OUT_W, CHANNELS_ARE_INNERMOST);
  Produced values[4];
  uint quad[4];
  produce(a, q.n, q.c, q.y, q.x, values);
  finish(a, values, q.n, q.c, q.y, q.x, quad);
  write_output(a, q.n, q.c, q.y, q.x, quad);
}
