// The type error of a builtin has no position.
function attempt(f, v) {
  return f(v);
}
function main() {
  i = 0;
  while (i < 40) {
    result = attempt(isNull, i);
    if (i == 39) { println(result); }
    i = i + 1;
  }
  attempt(defineFunction, 1 < 2);
  println("not reached");
}
