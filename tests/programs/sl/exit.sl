// Exit leaves compiled frames and runs the shutdown hook.
function farewell() { println("farewell"); }
function step(n) {
  if (n == 40) {
    println("leaving");
    exit(0);
    println("not reached");
  }
  return n + 1;
}
function main() {
  registerShutdownHook(farewell);
  i = 0;
  while (i < 50) { i = step(i); }
  println("not reached");
}
