// Only objects take new properties.
function attempt(o) {
  return o.size = 3;
}
function main() {
  i = 0;
  while (i < 40) {
    result = attempt(new());
    if (i == 39) { println(result); }
    i = i + 1;
  }
  attempt(5);
  println("not reached");
}
