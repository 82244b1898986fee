-- Operators that are hot on plain values meet metamethods, which then change.
local meta = {}
local a, b = setmetatable({}, meta), setmetatable({}, meta)
local function name(v) return rawequal(v, a) and "a" or rawequal(v, b) and "b" or tostring(v) end
local function show(ok, value) return ok and tostring(value) or value:match(":%d+: (.*)") end

for _, case in ipairs {
  { "add", "x + y" }, { "sub", "x - y" }, { "mul", "x * y" }, { "div", "x / y" },
  { "mod", "x % y" }, { "pow", "x ^ y" }, { "idiv", "x // y" }, { "band", "x & y" },
  { "bor", "x | y" }, { "bxor", "x ~ y" }, { "shl", "x << y" }, { "shr", "x >> y" },
  { "concat", "x .. y" }, { "unm", "-x" }, { "bnot", "~x" }, { "eq", "x ~= y" },
  { "lt", "x > y" }, { "le", "x >= y" },
} do
  local event, f = "__" .. case[1], load("local x, y = ... return " .. case[2], "=operator")
  for i = 1, 12 do f(i, 2) end
  meta[event] = function(x, y) return name(x) .. event .. name(y), "dropped" end
  for _ = 1, 12 do f(a, b) end
  print(f(a, b), f(a, 1), f(2, b), f(6, 3))
  meta[event] = function() end
  print(f(a, b))
  meta[event], meta.__lt = nil, nil
  print(show(pcall(f, a, b)))
end

local function probe(t, i)
  t.field = i
  t[1] = i
  return t.field, t[1], t.missing, #t
end
local store = {}
local function phase(label)
  for i = 1, 20 do probe(setmetatable({}, meta), i) end
  print(label, probe(setmetatable({}, meta), 0))
end
phase("plain")
meta.__index = { missing = "inherited" }
phase("index table")
meta.__newindex = store
phase("newindex table")
meta.__index = function(_, key) return key end
phase("index function")
meta.__newindex = function(t, key, value) rawset(t, key, value + 0.5) end
phase("newindex function")
rawset(meta, "__len", function() return "long" end)
phase("len")
meta.__index, meta.__newindex, meta.__len = nil, nil, nil
phase("plain again")
print(store.field, store[1])

meta.__tostring = function() return "described" end
meta.__pairs = function() return ipairs { "x" } end
meta.__metatable = "locked"
for key, value in pairs(a) do print(key, value, a, getmetatable(a)) end
print(pcall(setmetatable, a, {}))

local function field(v) return v.size end
for i = 1, 30 do field { size = i } end
debug.setmetatable(0, { __index = function(n) return n * 2 end })
debug.setmetatable(nil, { __index = { size = "nothing" } })
for i = 1, 30 do field(i) end
print(field(21), field(1.5), field(nil))
debug.setmetatable(0, nil)
print(show(pcall(field, 21)))
