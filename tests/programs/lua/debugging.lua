-- The debug library sees and changes frames that are hot.
local function locals(level)
  local found = {}
  for i = 1, math.huge do
    local name, value = debug.getlocal(level + 1, i)
    if not name then break end
    if name:sub(1, 1) ~= "(" then
      found[#found + 1] = name .. "=" .. tostring(type(value) == "table" and value.x or value)
    end
  end
  return table.concat(found, " ")
end

local function inspect(i)
  if i == 35 then
    local info = debug.getinfo(2, "nlSu")
    print(locals(2), info.name, info.currentline, info.linedefined, info.nparams, info.isvararg)
    print(debug.getlocal(2, -1))
  elseif i == 37 then
    print(debug.setlocal(2, 2, 0.5))
  elseif i == 39 then
    select(2, debug.getlocal(2, 3)).x = 1000
    for line in debug.traceback("", 1):gmatch(":(%d+): in ") do io.write(line, " ") end
    print()
  end
end
local function subject(i, ...)
  local double, point, unused = i * 2, { x = i }, "unused"
  inspect(i)
  return double + point.x
end
local total = 0
for i = 1, 40 do total = total + subject(i, "extra") end
print(total)

local function leaf(n)
  return n + 1
end
local function branch(n)
  local value = leaf(n)
  if value % 2 == 0 then
    value = leaf(value)
  end
  return leaf(value)
end
local events = {}
local function hook(event, line) events[#events + 1] = line or event end
for i = 1, 42 do
  if i == 40 then debug.sethook(hook, "l") elseif i == 41 then debug.sethook(hook, "cr") end
  branch(i)
  if i >= 40 then debug.sethook() end
end
print(table.concat(events, " "))

local function spin(limit) local n = 0 while n < limit do n = n + 1 end return n end
spin(100)
print(pcall(function()
  debug.sethook(function() debug.sethook() error("stopped", 0) end, "", 100)
  return spin(math.huge)
end))

local thread = coroutine.create(function(step)
  local sum = 0
  while true do sum = sum + step coroutine.yield(sum) end
end)
for _ = 1, 40 do coroutine.resume(thread, 1) end
print(debug.getinfo(thread, 1, "l").currentline, debug.getlocal(thread, 1, 2))
print(debug.setlocal(thread, 1, 1, 0.25), coroutine.resume(thread))
