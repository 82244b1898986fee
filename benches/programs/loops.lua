-- The twin of loops.sl. No dividend is negative, so // agrees with SL's truncating division.
function latticePoints(radius)
  local count = 0
  local x = 0
  while x <= radius do
    local y = 0
    while y <= radius do
      local z = 0
      while x * x + y * y + z * z <= radius * radius do
        count = count + 1
        z = z + 1
      end
      y = y + 1
    end
    x = x + 1
  end
  return count
end
function digitSums(from, to)
  local total = 0
  while from < to do
    local n = from
    while n > 0 do
      local rest = n // 10
      total = total + n - rest * 10
      n = rest
    end
    from = from + 1
  end
  return total
end
function squareRoots(from, to)
  local total = 0
  while from < to do
    local root = from
    while root > 0 do
      local better = (root + from // root) // 2
      if better >= root then break end
      root = better
    end
    total = total + root
    from = from + 1
  end
  return total
end
function run(round)
  local from = 1000000 + round * 1000
  return latticePoints(175) + digitSums(from, from + 300000) + squareRoots(from, from + 150000)
end

local total = 0
for round = 0, 14 do
  local start = os.clock()
  total = total + run(round)
  print("iter " .. math.floor((os.clock() - start) * 1e9))
end
print("result " .. total)
