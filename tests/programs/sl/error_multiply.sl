// The position is the start of the operation that fails.
function attempt(a, b) {
  return 1 + a * b;
}
function main() {
  i = 0;
  while (i < 40) {
    result = attempt(i, 1);
    if (i == 39) { println(result); }
    i = i + 1;
  }
  attempt("ab", 2);
  println("not reached");
}
