// A recursion that was always shallow loses its end.
function depth(n) {
  if (n == 0) { return 0; }
  return 1 + depth(n - 1);
}
function main() {
  i = 0;
  while (i < 40) { i = depth(i) + 1; }
  println(i);
  depth(0 - 1);
}
