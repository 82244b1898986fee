// The right operand must be a boolean too.
function attempt(a, b) {
  return a || b;
}
function main() {
  i = 0;
  while (i < 40) {
    result = attempt(i < 5, i < 9);
    if (i == 39) { println(result); }
    i = i + 1;
  }
  attempt(1 > 2, "no");
  println("not reached");
}
