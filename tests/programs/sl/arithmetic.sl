// Precedence, associativity and truncating division.
function polynomial(x) { return 2 * x * x - 3 * x - 1 + (x + 1) * 2; }
function divisions(a, b) { return a / b + " " + a / 2 + " " + a / 7 + " " + a / (0 - 4); }
function main() {
  sum = 0;
  i = 0;
  while (i < 40) {
    sum = sum + polynomial(i);
    last = divisions(i, 3);
    if (i == 39) { println(last); }
    i = i + 1;
  }
  println(sum);
  println(divisions(0 - 15, 4));
  println(divisions(15, 0 - 4));
  println(divisions(0 - 1, 0 - 1));
  println(100 / 10 / 5);
  return 10 - 4 - 3;
}
