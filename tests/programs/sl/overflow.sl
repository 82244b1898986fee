// Each operator is compiled for small numbers and then crosses a 64-bit edge.
function add(a, b) { return a + b; }
function subtract(a, b) { return a - b; }
function multiply(a, b) { return a * b; }
function divide(a, b) { return a / b; }
function main() {
  i = 1;
  while (i < 40) { i = add(subtract(divide(multiply(i, 6), 3), i), 1); }
  max = 9223372036854775807;
  min = 0 - max - 1;
  println(add(max, 0));
  println(add(max, 1));
  println(subtract(min, 1));
  println(subtract(0, min));
  println(multiply(3037000499, 3037000499));
  println(multiply(3037000500, 3037000500));
  println(multiply(min, 0 - 1));
  println(divide(min, 0 - 1));
  println(divide(0 - 100000000000000000001, 10));
  println(subtract(add(max, 1), max) == 1);
  println(add(i, 2));
}
