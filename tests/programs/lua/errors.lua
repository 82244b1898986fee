-- Errors out of hot code keep their message, their line and the state so far.
local function plain(message) return (tostring(message):gsub("[^\n]*%.lua:(%d+):", "%1:")) end

local function work(record, n)
  local sum = record.inner.value + n
  local label = record.name .. n
  record:method()
  return sum < record.limit and #record.list + (n | 1), label
end
local function record()
  return { inner = { value = 1 }, name = "r", method = type, limit = 100, list = {} }
end
for i = 1, 30 do pcall(work, record(), i) end
for _, key in ipairs { "inner", "name", "method", "limit", "list" } do
  local broken = record()
  broken[key] = nil
  print(plain(select(2, pcall(work, broken, 1))))
end
for _, n in ipairs { 1.5, "x", {}, true } do print(plain(select(2, pcall(work, record(), n)))) end

local function check(i, level) if i > 30 then error("at " .. i, level) end return i end
local function caller(i, level)
  return (check(i, level))
end
local progress = 0
for i = 1, 34 do
  local ok, value = pcall(function()
    progress = progress + 1
    caller(i, i - 31)
    progress = progress + 100
  end)
  if not ok then print(plain(value), progress) end
end

local function throw(value) error(value, 0) end
for i = 1, 30 do pcall(throw, i) end
local token = {}
print(select(2, pcall(throw, token)) == token, pcall(throw))
print(pcall(pcall, throw, 1.5))
print(pcall(assert, false))
print(pcall(assert, 1, 2, nil))
print(plain(select(2, pcall(function() for i = 1, 40 do assert(i < 35, "late") end end))))

local function handler(problem) return problem + debug.getinfo(3, "l").currentline, "dropped" end
local total = 0
for i = 1, 40 do total = total + select(2, xpcall(throw, handler, i < 35 and i or 0.5)) end
print(total, xpcall(throw, handler, 0))

local function nested(depth)
  if depth == 0 then throw(0) end
  local _, value = pcall(nested, depth - 1)
  throw(value + 1)
end
print(pcall(nested, 40))
