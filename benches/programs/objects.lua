-- The twin of objects.sl. Tables come from constructors, as a Lua programmer would write them.
function interval(low, high)
  return { low = low, high = high }
end
function average(a, b)
  return interval((a.low + b.low) // 2, (a.high + b.high) // 2)
end
function smooth(seed, steps)
  local range = interval(seed, seed + 100)
  local total = 0
  while steps > 0 do
    range = average(range, interval(steps, steps * 3))
    total = total + range.high - range.low
    steps = steps - 1
  end
  return total
end
function account(balance)
  local a = { balance = balance, payments = 0, next = false }
  a.next = a
  return a
end
function ring(seed, size)
  local first = account(seed)
  while size > 1 do
    local a = account(seed + size * size)
    a.next = first.next
    first.next = a
    size = size - 1
  end
  return first
end
function circulate(a, steps)
  while steps > 0 do
    local amount = a.balance // 4
    a.balance = a.balance - amount
    a.payments = a.payments + 1
    a = a.next
    a.balance = a.balance + amount
    steps = steps - 1
  end
  return a.balance + a.payments
end
function run(round)
  return smooth(round, 160000 + round) + circulate(ring(round * 50, 500), 1400000)
end

local total = 0
for round = 0, 14 do
  local start = os.clock()
  total = total + run(round)
  print("iter " .. math.floor((os.clock() - start) * 1e9))
end
print("result " .. total)
