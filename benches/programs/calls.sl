// Recursion: two-way, three-way with calls as arguments, and mutual.
function fibonacci(n) {
  if (n < 2) { return n; }
  return fibonacci(n - 1) + fibonacci(n - 2);
}
function takeuchi(x, y, z) {
  if (y >= x) { return z; }
  return takeuchi(takeuchi(x - 1, y, z), takeuchi(y - 1, z, x), takeuchi(z - 1, x, y));
}
function female(n) {
  if (n == 0) { return 1; }
  return n - male(female(n - 1));
}
function male(n) {
  if (n == 0) { return 0; }
  return n - female(male(n - 1));
}
function run(round) {
  return fibonacci(31) + takeuchi(21 + round, 14 + round, 7 + round) + female(62 + round / 8);
}

function main() {
  total = 0;
  round = 0;
  while (round < 15) {
    start = nanoTime();
    total = total + run(round);
    println("iter " + (nanoTime() - start));
    round = round + 1;
  }
  println("result " + total);
}
