// A call cannot be assigned to.
function attempt(body) {
  return defineFunction("function f() { " + body + " }");
}
function main() {
  i = 0;
  while (i < 40) {
    result = attempt("return " + i + ";");
    if (i == 39) { println(result); }
    i = i + 1;
  }
  attempt("f() = 1;");
  println("not reached");
}
