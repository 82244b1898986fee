// A missing argument is NULL.
function attempt(a, b) {
  return a / b;
}
function main() {
  i = 0;
  while (i < 40) {
    result = attempt(i, 1);
    if (i == 39) { println(result); }
    i = i + 1;
  }
  attempt(6);
  println("not reached");
}
