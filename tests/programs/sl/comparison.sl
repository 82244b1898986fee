// Ordering is for numbers of any size. Equality is for all values.
function order(a, b) { return (a < b) + " " + (a <= b) + " " + (a > b) + " " + (a >= b); }
function equal(a, b) { return (a == b) + " " + (a != b); }
function nil() { }
function main() {
  i = 0;
  while (i < 40) {
    order(i, 20);
    equal(i, 20);
    i = i + 1;
  }
  big = 18446744073709551616;
  println(order(1, 2));
  println(order(2, 2));
  println(order(big, 2));
  println(order(0 - big, big));
  o = new();
  println("equal:");
  println(equal(big, 4294967296 * 4294967296));
  println(equal("ab", "a" + "b"));
  println(equal(1 < 2, 3 < 4));
  println(equal(nil(), nil()));
  println(equal(nil, nil));
  println(equal(o, o));
  println("unequal:");
  println(equal(o, new()));
  println(equal(nil, main));
  println(equal(1, "1"));
  println(equal(0, nil()));
  println(equal("true", 1 < 2));
  println(equal(typeOf(1), typeOf(1)));
}
