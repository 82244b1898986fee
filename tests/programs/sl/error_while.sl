// A condition must be a boolean in every round.
function attempt(go, next) {
  while (go) { go = next; }
  return go;
}
function main() {
  i = 0;
  while (i < 40) {
    result = attempt(i < 50, i > 50);
    if (i == 39) { println(result); }
    i = i + 1;
  }
  attempt(1 < 2, "again");
  println("not reached");
}
