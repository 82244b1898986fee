// A loop's accumulator becomes big in mid-loop, and small again.
function factorial(n) {
  product = 1;
  while (n > 1) {
    product = product * n;
    n = n - 1;
  }
  return product;
}
function main() {
  n = 1;
  while (n <= 30) {
    if (factorial(n) / factorial(n - 1) != n) { println("wrong at " + n); }
    if (n == 20 || n == 21 || n == 30) { println(factorial(n)); }
    n = n + 1;
  }
}
