-- Tail calls take no stack, whatever they call.
local function down(n, total)
  if n == 0 then return total end
  return down(n - 1, total + 1)
end
print(down(1000000, 0), down(50, 0.5))

local is_odd
local function is_even(n) if n == 0 then return true end return is_odd(n - 1) end
function is_odd(n) if n == 0 then return false end return is_even(n - 1) end
print(is_even(300001), is_odd(7.0))

local function carry(n, ...)
  if n == 0 then return ... end
  return carry(n - 1, ...)
end
print(carry(100, 1, nil, 3))
print(carry(100))

local callable = setmetatable({}, {
  __call = function(self, n) if n == 0 then return "called", n end return self(n - 1) end,
})
local function forward(f, ...) return f(...) end
for i = 1, 30 do forward(down, i % 3, 0) end
print(forward(callable, 100))
print(forward(math.max, 1, 2.5), forward(forward, forward, select, 2, "a", "b"))
print(forward(pcall, forward, error, 42))
print(coroutine.wrap(forward)(coroutine.yield, "yielded", nil))
print((select(2, pcall(forward, nil)):match(":%d+: (.*)")))

-- Each round of a self call has variables of its own.
local function collect(n, list)
  if n == 0 then return list end
  list[n] = function() return n end
  return collect(n - 1, list)
end
local list = collect(30, {})
print(list[1](), list[15](), list[30]())

local function was_tail_called() return debug.getinfo(1, "t").istailcall end
local function either(tail)
  if tail then return was_tail_called() end
  return (was_tail_called())
end
local tails = 0
for i = 1, 60 do tails = tails + (either(i > 40) and 1 or 0) end
print(tails)
