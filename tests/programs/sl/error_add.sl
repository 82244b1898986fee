// The position includes the parentheses of the left operand.
function attempt(a, b) {
  return 2 * ((a) + b);
}
function main() {
  i = 0;
  while (i < 40) {
    result = attempt(i, 1);
    if (i == 39) { println(result); }
    i = i + 1;
  }
  attempt(1 < 2);
  println("not reached");
}
