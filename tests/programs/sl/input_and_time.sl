// Runs with empty input. The shutdown hook follows a normal end.
function farewell() { println("farewell"); }
function tick(before) {
  now = nanoTime();
  if (now < before) { println("time ran backwards"); }
  if (readln() != "") { println("unexpected input"); }
  return now;
}
function main() {
  registerShutdownHook(farewell);
  time = nanoTime();
  i = 0;
  while (i < 40) {
    time = tick(time);
    i = i + 1;
  }
  println(typeOf(time));
  println("[" + readln() + "]");
}
