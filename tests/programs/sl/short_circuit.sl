// The right operand runs only when it decides the result.
function mark(log, name, value) {
  log.text = log.text + name;
  return value;
}
function decide(a, b, c) {
  log = new();
  log.text = "";
  result = mark(log, "a", a) || mark(log, "b", b) && mark(log, "c", c);
  return log.text + " " + result;
}
function main() {
  yes = 0 == 0;
  no = 0 == 1;
  i = 0;
  while (i < 40) {
    decide(yes, no, no);
    i = i + 1;
  }
  println(decide(yes, 1, 2));
  println(decide(no, no, 2));
  println(decide(no, yes, no));
  println(decide(no, yes, yes));
}
