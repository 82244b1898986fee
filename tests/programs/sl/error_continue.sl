// `continue` needs a loop.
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
  attempt("if (1 < 2) { continue; }");
  println("not reached");
}
