// Integer loops: lattice points in a ball, digit sums and integer square roots.
function latticePoints(radius) {
  count = 0;
  x = 0;
  while (x <= radius) {
    y = 0;
    while (y <= radius) {
      z = 0;
      while (x * x + y * y + z * z <= radius * radius) {
        count = count + 1;
        z = z + 1;
      }
      y = y + 1;
    }
    x = x + 1;
  }
  return count;
}
function digitSums(from, to) {
  total = 0;
  while (from < to) {
    n = from;
    while (n > 0) {
      rest = n / 10;
      total = total + n - rest * 10;
      n = rest;
    }
    from = from + 1;
  }
  return total;
}
function squareRoots(from, to) {
  total = 0;
  while (from < to) {
    root = from;
    while (root > 0) {
      better = (root + from / root) / 2;
      if (better >= root) { break; }
      root = better;
    }
    total = total + root;
    from = from + 1;
  }
  return total;
}
function run(round) {
  from = 1000000 + round * 1000;
  return latticePoints(175) + digitSums(from, from + 300000) + squareRoots(from, from + 150000);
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
