// A divisor that never was zero becomes zero.
function attempt(a, b) {
  return a / b;
}
function main() {
  i = 0;
  while (i < 40) {
    result = attempt(1000, i + 1);
    if (i == 39) { println(result); }
    i = i + 1;
  }
  attempt(1, 0);
  println("not reached");
}
