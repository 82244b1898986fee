// There are no polyglot bindings.
function attempt(name) {
  if (isNull(name)) { return 0; }
  return import(name);
}
function main() {
  i = 0;
  while (i < 40) {
    result = attempt();
    if (i == 39) { println(result); }
    i = i + 1;
  }
  attempt("x");
  println("not reached");
}
