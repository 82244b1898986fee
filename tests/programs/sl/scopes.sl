// A variable lives in the block that first assigns it. Elsewhere its name denotes a function.
function scoped(n) {
  outer = 1;
  if (n < 40) {
    inner = n;
    outer = outer + inner;
  } else {
    inner = "was " + inner;
    outer = inner;
  }
  return outer + " " + inner;
}
function twice(n) { return 2 * n; }
function shadow(n) {
  twice = twice(n);
  return twice + 1;
}
function main() {
  i = 0;
  while (i <= 40) {
    text = scoped(i) + " " + shadow(i);
    if (i >= 39) { println(text); }
    i = i + 1;
  }
  println(text);
}
