// The builtins that inspect a value.
function nil() { }
function describe(v) {
  return isNull(v) + " " + isExecutable(v) + " " + hasSize(v) + " " + isInstance(typeOf(0), v);
}
function report(v) {
  println(typeOf(v));
  println(describe(v) + " " + isInstance(typeOf(v), v));
}
function main() {
  i = 0;
  while (i < 40) {
    describe(i);
    i = i + 1;
  }
  report(1);
  report(99999999999999999999);
  report(1 < 2);
  report("1");
  report(nil);
  report(new());
  report(nil());
  println(isNull(typeOf(typeOf(1))));
}
