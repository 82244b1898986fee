// Small records: short-lived intervals, and a ring of accounts that is updated in place.
function interval(low, high) {
  r = new();
  r.low = low;
  r.high = high;
  return r;
}
function average(a, b) {
  return interval((a.low + b.low) / 2, (a.high + b.high) / 2);
}
function smooth(seed, steps) {
  range = interval(seed, seed + 100);
  total = 0;
  while (steps > 0) {
    range = average(range, interval(steps, steps * 3));
    total = total + range.high - range.low;
    steps = steps - 1;
  }
  return total;
}
function account(balance) {
  a = new();
  a.balance = balance;
  a.payments = 0;
  a.next = a;
  return a;
}
function ring(seed, size) {
  first = account(seed);
  while (size > 1) {
    a = account(seed + size * size);
    a.next = first.next;
    first.next = a;
    size = size - 1;
  }
  return first;
}
function circulate(a, steps) {
  while (steps > 0) {
    amount = a.balance / 4;
    a.balance = a.balance - amount;
    a.payments = a.payments + 1;
    a = a.next;
    a.balance = a.balance + amount;
    steps = steps - 1;
  }
  return a.balance + a.payments;
}
function run(round) {
  return smooth(round, 160000 + round) + circulate(ring(round * 50, 500), 1400000);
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
