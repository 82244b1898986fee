-- Upvalues that look constant until they are written, from near and from far.
local scale = 2
local function scaled(x) return x * scale end
local function rescale(value) scale = value end
local sum = 0
for i = 1, 60 do
  if i == 30 then rescale(3) elseif i == 40 then debug.setupvalue(scaled, 1, 0.5) end
  sum = sum + scaled(i)
end
print(sum, scale)

local function constant(value) return function() return value end end
local one, two = constant(1), constant(2)
sum = 0
for i = 1, 60 do
  if i == 30 then debug.upvaluejoin(one, 1, two, 1) end
  if i == 45 then print(debug.setupvalue(two, 1, 100)) end
  sum = sum + one()
end
print(sum, debug.upvalueid(one, 1) == debug.upvalueid(two, 1), debug.getupvalue(one, 1))

-- Each trip has its own variable.
local made = {}
for i = 1, 30 do made[i] = function() i = i + 1 return i end end
print(made[1](), made[1](), made[2](), made[30]())
do
  local n = 0
  ::again::
  local copy = n
  made[n + 1] = function() copy = copy + 100 return copy end
  n = n + 1
  if n < 30 then goto again end
end
print(made[1](), made[1](), made[30]())

-- Closures that escape only late still share their variable.
local kept
local function counter(n, escapes)
  local value = n
  local function add(step) value = value + step end
  local function get() return value end
  add(1)
  if escapes then kept = { add, get } add(0.5) end
  add(2)
  return value + get()
end
for i = 1, 40 do sum = sum + counter(i, i == 35) end
kept[1](10)
print(sum, kept[2]())

local function fibonacci(n) return n < 2 and n or fibonacci(n - 1) + fibonacci(n - 2) end
local original = fibonacci
print(fibonacci(10))
fibonacci = function(n) return -n end
print(original(10))

local function unwound(n)
  local get
  pcall(function() local x = n get = function() return x end x = x + 1 error() end)
  return get()
end
for i = 1, 30 do sum = sum + unwound(i) end
print(sum)
