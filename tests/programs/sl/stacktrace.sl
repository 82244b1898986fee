// Frames of compiled and inlined callers can be read and written.
function inner(n) {
  hello = n * 2;
  if (n == 40) {
    println(stacktrace());
    println(helloEqualsWorld());
  }
  after = "!";
  return hello + after;
}
function outer(n, missing) {
  hello = "mine";
  unused = n + 1;
  return inner(n) + " " + hello;
}
function main() {
  i = 0;
  while (i < 42) {
    if (i < 39) { outer(i); } else { println(outer(i)); }
    i = i + 1;
  }
}
