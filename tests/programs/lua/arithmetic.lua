-- Each operator warms up on one kind of number, then meets every edge.
local function show(ok, value)
  if not ok then return (value:gsub("^.-:%d+: ", "")) end
  if value ~= value then return "nan" end
  return tostring(value)
end

local operators = {
  function(a, b) return a + b end, function(a, b) return a - b end,
  function(a, b) return a * b end, function(a, b) return a / b end,
  function(a, b) return a // b end, function(a, b) return a % b end,
  function(a, b) return a & b end, function(a, b) return a | ~b end,
  function(a, b) return a << b end, function(a, b) return a >> b end,
  function(a, b) return a < b end, function(a, b) return a <= b end,
  function(a, b) return a == b end, function(a, b) return not (a > b) end,
  function(a) return -a end, function(a) return a ^ 2 end,
  function(a) return a // -1 end, function(a) return a % 8 end,
  function(a) return a // 4 end, function(a) return a % -3 end,
  function(a) return a * 0 end, function(a) return a + 0 end,
  function(a) return math.floor(a) end, function(a) return math.abs(a) end,
  function(a, b) return math.max(a, b) end, function(a, b) return math.fmod(a, b) end,
}
local max, min = math.maxinteger, math.mininteger
local edges = {
  { max, 1 }, { min, -1 }, { -7, 2 }, { 7, -2 }, { 1, 0 }, { -1, 64 }, { 1 << 31, 1 << 32 },
  { (1 << 53) + 1, 2.0 ^ 53 }, { max, 2.0 ^ 63 }, { -0.0, 0 }, { 5.5, -2 }, { 0 / 0, 1 },
  { -3, math.huge }, { 3, 4 },
}
for index, operator in ipairs(operators) do
  local row, last = {}, nil
  for i = 1, 25 do last = operator(i, i % 5 + 1) end
  for i, edge in ipairs(edges) do row[i] = show(pcall(operator, edge[1], edge[2])) end
  print(index, last, table.concat(row, " | "))
end

local function accumulate(start, step, surprise)
  local sum = start
  for i = 1, 40 do
    sum = sum + step
    if i == 30 then step = surprise end
  end
  return sum
end
print(accumulate(0, 1, 2), accumulate(max - 35, 1, 1), accumulate(0, 1, 0.5))
print(accumulate(0.5, 1, 1), accumulate(0, 1, "0x10"), accumulate("1", 1, "1e1"))

local product = 1
for i = 1, 70 do product = product * 3 + (i == 69 and 0.0 or 0) end
print(product, math.type(product), math.tointeger(2.0 ^ 53), math.ult(1, -1))
