// New code takes effect under a running caller, in earlier values, and for builtins.
function rate() { return 1; }
function total(change) {
  sum = 0;
  i = 0;
  while (i < 10) {
    if (i == change) { defineFunction("function rate() { return 100; }"); }
    sum = sum + rate() + size(i);
    i = i + 1;
  }
  return sum;
}
function size(v) {
  if (hasSize(v)) { return 1000; }
  return 0;
}
function once() {
  defineFunction("function once() { return 2; }");
  return 1;
}
function main() {
  earlier = rate;
  undefined = later;
  i = 0;
  while (i < 40) {
    total(10);
    i = i + 1;
  }
  println(total(10));
  println(total(6));
  println(earlier() + " " + (earlier == rate));
  println(defineFunction("function hasSize(v) { return v == 3; } function later() { return 7; }"));
  println(total(10));
  println(undefined());
  println(once() + " " + once());
}
