// Left to right, callee first, with assignments as expressions.
function list(a, b, c) { return a + "," + b + "," + c; }
function other() { return "other"; }
function order(x) {
  f = list;
  first = f(x, x = x + 1, f = other);
  second = x + (x = 10) * x;
  o = new();
  p = o;
  o[x = x + 1] = (o = x) + 1;
  return first + " " + second + " " + p[11] + " " + (1 + y = 2 * 3) + " " + y + " " + f();
}
function main() {
  i = 0;
  while (i < 40) {
    order(i);
    i = i + 1;
  }
  println(order(5));
  println(order(9223372036854775807));
}
