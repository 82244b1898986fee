// Missing and surplus arguments, function values, and recursion.
function pair(a, b) { return "replaced by the later definition"; }
function pair(a, b) { return "(" + a + " " + b + ")"; }
function increment(n) { return n + 1; }
function double(n) { return n * 2; }
function square(n) { return n * n; }
function apply(f, n) { return f(n); }
function chooser() { return double; }
function even(n) { return n == 0 || odd(n - 1); }
function odd(n) { return n != 0 && even(n - 1); }
function main() {
  n = 0;
  while (n < 40) { n = apply(increment, n); }
  println(apply(double, n));
  println(apply(square, n));
  println(apply(pair, n));
  println(apply(even, n));
  println(apply(odd, n));
  apply(println, n);
  println(pair());
  println(pair(1, 2, println("surplus")));
  println(chooser()(4));
  o = new();
  o.method = pair;
  println(o.method(1));
}
