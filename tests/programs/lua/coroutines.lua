-- Hot code that starts to yield, and code that changes while a coroutine is suspended in it.
local yield = coroutine.yield
local function drive(body)
  local thread, seen = coroutine.create(body), {}
  repeat
    local _, value = coroutine.resume(thread, #seen)
    seen[#seen + 1] = tostring(value)
  until coroutine.status(thread) == "dead"
  print(table.concat(seen, " "))
end

local function maybe(i) return i > 26 and yield(i) or i end
local proxy = setmetatable({}, {
  __index = function(_, i) return maybe(i) end,
  __newindex = function(_, i) maybe(i) end,
  __add = function(_, i) return maybe(i) end,
  __lt = function(_, i) return maybe(i) % 2 == 0 end,
  __concat = function(_, i) return maybe(i) end,
})
for _, step in ipairs {
  function(i) return proxy[i] end,
  function(i) proxy[i] = 0 return 1 end,
  function(i) return proxy + i end,
  function(i) return proxy < i and 1 or 0 end,
  function(i) return #("<" .. proxy .. i) end,
  function(i) return select(2, pcall(function() error(maybe(i)) end)) end,
  function(i) for value in maybe, i do return value end end,
} do
  drive(function() local sum = 0 for i = 1, 30 do sum = sum + step(i) end return sum end)
end

FACTOR = 1
local offset, settings = 0, { bonus = 0 }
local produce = coroutine.wrap(function()
  for i = 1, 60 do yield(i * FACTOR + offset + settings.bonus) end
end)
local total = 0
for i = 1, 60 do
  if i == 30 then FACTOR = 2 elseif i == 40 then offset = 0.5 end
  if i == 50 then settings.bonus = nil setmetatable(settings, { __index = { bonus = 9 } }) end
  total = total + produce()
end
print(total)

local echo = coroutine.wrap(function(...)
  local function again(...) return again(yield(select("#", ...), ...)) end
  return again(...)
end)
for i = 1, 30 do echo(i) end
print(echo())
print(echo(nil, 2.5, "x", nil))

local function tree(depth)
  return coroutine.wrap(function()
    if depth == 0 then return yield(1) end
    for _ = 1, 2 do for leaf in tree(depth - 1) do yield(leaf + 1) end end
  end)
end
for leaf in tree(4) do total = total + leaf end
print(total, coroutine.isyieldable(), coroutine.resume(coroutine.running()))
drive(function() table.sort({ 1, 2, 3 }, yield) end)
drive(function() yield(1) error(2.5) end)
