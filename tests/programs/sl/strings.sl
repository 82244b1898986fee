// Concatenation converts every kind of value. Strings have no escapes.
function join(a, b) { return a + b; }
function nil() { }
function main() {
  digits = "";
  i = 0;
  while (i < 30) {
    digits = join(digits, i - i / 10 * 10);
    i = i + 1;
  }
  println(digits);
  println(join(1, 2));
  println(join(1, "2"));
  println(join("", 0 - 99999999999999999999));
  println(join(1 < 2, "!"));
  println(join("is ", nil()));
  println(join(nil, "()"));
  println(join("", new()));
  println(join("", typeOf(1)));
  println(1 + 2 + "3" + 4 + 5);
  println("a\n /* größe */ 犬 // \");
  println(println(new()) == nil());
}
