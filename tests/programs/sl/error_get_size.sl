// No SL value is an array.
function attempt(v) {
  if (isNull(v)) { return 0; }
  return getSize(v);
}
function main() {
  i = 0;
  while (i < 40) {
    result = attempt();
    if (i == 39) { println(result); }
    i = i + 1;
  }
  attempt(new());
  println("not reached");
}
