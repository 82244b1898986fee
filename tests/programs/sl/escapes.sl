// Objects that stay local until a rare branch keeps them, with their aliases and cycles.
function step(keep, n) {
  a = new();
  b = new();
  a.other = b;
  b.other = a;
  a.count = n;
  alias = b.other;
  alias.count = alias.count + 1;
  if (n == 45) { keep.it = b; }
  a.count = a.count * 2;
  return alias.count;
}
function walk(steps, start) {
  p = new();
  p.x = start;
  p.y = 1;
  while (steps > 0) {
    q = new();
    q.x = p.y;
    q.y = p.x + p.y;
    p = q;
    steps = steps - 1;
  }
  return p.x;
}
function main() {
  keep = new();
  sum = 0;
  i = 0;
  while (i < 50) {
    sum = sum + step(keep, i) + walk(10, 0);
    i = i + 1;
  }
  println(sum);
  println(keep.it.other.count);
  println(keep.it.other.other == keep.it);
  println(walk(100, 0));
}
