-- The twin of calls.sl.
function fibonacci(n)
  if n < 2 then return n end
  return fibonacci(n - 1) + fibonacci(n - 2)
end
function takeuchi(x, y, z)
  if y >= x then return z end
  return takeuchi(takeuchi(x - 1, y, z), takeuchi(y - 1, z, x), takeuchi(z - 1, x, y))
end
function female(n)
  if n == 0 then return 1 end
  return n - male(female(n - 1))
end
function male(n)
  if n == 0 then return 0 end
  return n - female(male(n - 1))
end
function run(round)
  return fibonacci(31) + takeuchi(21 + round, 14 + round, 7 + round) + female(62 + round // 8)
end

local total = 0
for round = 0, 14 do
  local start = os.clock()
  total = total + run(round)
  print("iter " .. math.floor((os.clock() - start) * 1e9))
end
print("result " .. total)
