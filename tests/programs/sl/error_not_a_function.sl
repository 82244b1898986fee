// The error shows the value that was called.
function attempt(f) {
  return f(1);
}
function main() {
  i = 0;
  while (i < 40) {
    result = attempt(isNull);
    if (i == 39) { println(result); }
    i = i + 1;
  }
  attempt(42);
  println("not reached");
}
