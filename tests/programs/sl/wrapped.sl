// A wrapped primitive behaves as the primitive does.
function add(a, b) { return wrapPrimitive(a) + wrapPrimitive(b); }
function main() {
  i = 0;
  while (i < 40) { i = add(i, 1); }
  println(i);
  println(add("a", 1));
  println(wrapPrimitive(3) == 3);
  if (wrapPrimitive(1 < 2)) { println(wrapPrimitive("taken")); }
}
