-- Counts of arguments and results that change under hot call sites.
local function results(n)
  if n == 0 then return elseif n == 1 then return 1 elseif n == 2 then return 1, nil end
  return table.unpack({ 1, 2.5, "three", false }, 1, n)
end
local function pass(...) return ... end
local function count(...) return select("#", ...) end
local function rotate(first, ...) return first, count(...), ... end
local function last(...) return (select(-1, "none", ...)) end

local function use(n)
  local a, b, c = results(n)
  local list, packed = { 0, results(n) }, table.pack(pass(results(n)))
  return a, b, c, list[2], list[4], packed.n, count(results(n), results(n)), count((results(n))),
    last(results(n)), count(rotate(results(n))), count(pcall(results, n))
end
for _ = 1, 30 do use(1) end
for _, n in ipairs { 1, 0, 2, 3, 4, 9, 40, 260, 1 } do print(n, use(n)) end

local function sum(...)
  local total = 0
  for i = 1, select("#", ...) do total = total + (select(i, ...) or 100) end
  return total
end
for i = 1, 30 do sum(i, i, i) end
print(sum(), sum(1), sum(1, nil, 2.5), sum(nil, nil), sum(("abcdef"):byte(1, -1)))

-- Several results survive calls made before they are used.
local function interleaved(...)
  local a, b = ...
  local x, y, z = pass(b, a, count(results(4)))
  return count(pass(x, y)), x, y, z, ...
end
for i = 1, 30 do interleaved(i, -i) end
print(interleaved())
print(interleaved("a", nil, nil))

local function grow(n, ...)
  if n == 0 then return sum(...) end
  return (grow(n - 1, n, ...))
end
print(grow(30))

local t, i = {}, 1
for round = 1, 30 do
  i, t[i], t.extra = i + 1, results(round < 28 and 3 or round - 28)
end
print(i, t[27], t[28], t[29], t[30], t.extra)
print(pcall(select, -3, 1) == false, count(select(5, 1, 2)), count(table.unpack({}, 1, 0)))
