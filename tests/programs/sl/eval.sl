// Eval registers functions, and runs the main of its own source only.
function evaluate(expression) { return eval("sl", "function main() { return " + expression + "; }"); }
function main() {
  sum = 0;
  i = 0;
  while (i < 40) {
    sum = sum + evaluate("6 * 7");
    i = i + 1;
  }
  println(sum);
  println(eval("sl", "function cube(n) { return n * n * n; }"));
  println(evaluate("cube(3)"));
  println(cube(4));
}
