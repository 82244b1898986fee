-- Globals and library functions that are replaced while hot code holds them constant.
LIMIT = 3
function helper(x) return x + LIMIT end
local function work(i)
  return helper(i) + math.floor(i / 2) + #type(i) + ("abc"):len() + select("#", i, i) + (EXTRA or 0)
end

local floor, real_type, real_select = math.floor, type, select
local edits = {
  function() LIMIT = 4 end,
  function() _G["LIM" .. "IT"] = 4.5 end,
  function() rawset(_G, "LIMIT", 5) end,
  function() function helper(x) return -x end end,
  function() math.floor = math.ceil end,
  function() math = { floor = function() return 0 end } end,
  function() type = tostring end,
  function() string.len = function() return 100 end end,
  function() select = function() return -2, "more" end end,
  function() setmetatable(_G, { __index = function(_, key) return #key end }) end,
  function() EXTRA = false end,
  function() EXTRA = nil end,
  function() setmetatable(_G, nil) end,
  function() for i = 1, 150 do _G["filler" .. i] = i end EXTRA = 1 end,
  function() math.floor, type, select = floor, real_type, real_select end,
}
local total = 0
for i = 1, 20 * (#edits + 1) do
  total = total + work(i)
  if i % 20 == 0 then
    print(i, total)
    total = 0
    if edits[i // 20] then edits[i // 20]() end
  end
end

local function within(_ENV) count = (count or 0) + step return count end
local first, second = { step = 1 }, setmetatable({}, { __index = { step = 0.5 } })
for i = 1, 60 do within(i < 40 and first or second) end
print(first.count, second.count, count)

local chunk = load("return value", "=chunk", "t", { value = 1 })
for i = 1, 60 do
  if i == 40 then debug.setupvalue(chunk, 1, { value = 100 }) end
  total = total + chunk()
end
print(total)

local function iterate(t) local n = 0 for _, v in ipairs(t) do n = n + v end return n end
for i = 1, 30 do iterate { i, i } end
ipairs = function() return next, { 42 } end
print(iterate { 1, 2 })
