// A condition must be a boolean.
function attempt(condition) {
  if (condition) { return "then"; }
  return "else";
}
function main() {
  i = 0;
  while (i < 40) {
    result = attempt(i < 20);
    if (i == 39) { println(result); }
    i = i + 1;
  }
  attempt(0);
  println("not reached");
}
