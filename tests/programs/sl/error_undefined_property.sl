// An absent key cannot be read.
function attempt(o) {
  return o.size;
}
function main() {
  box = new();
  box.size = 3;
  i = 0;
  while (i < 40) {
    result = attempt(box);
    if (i == 39) { println(result); }
    i = i + 1;
  }
  attempt(new());
  println("not reached");
}
