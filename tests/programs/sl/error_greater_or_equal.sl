// The error names the operator that `>=` negates.
function attempt(a, b) {
  return a >= b;
}
function main() {
  i = 0;
  while (i < 40) {
    result = attempt(i, 1);
    if (i == 39) { println(result); }
    i = i + 1;
  }
  attempt(99999999999999999999, "x");
  println("not reached");
}
