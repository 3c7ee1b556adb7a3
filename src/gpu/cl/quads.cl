// Numbers the quads of a batch of images in the order of their memory.

typedef struct {
  int n, c, y, x;
} Quad;

INLINE Quad quad_at(uint index, int channels, int height, int width, bool channels_are_innermost) {
  const uint quads = CEIL_DIV(channels, 4);
  Quad q;
  if (channels_are_innermost) q.c = index % quads * 4, index /= quads;
  q.x = index % width, q.y = index / width % height;
  index = index / width / height;
  if (!channels_are_innermost) q.c = index % quads * 4, index /= quads;
  q.n = index;
  return q;
}
