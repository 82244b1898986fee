-- An operation reads a local variable when it runs, which is after the calls among its operands.
local function scenario(n)
  local total, list, key = 0, { 10, 20, 30 }, 1
  local function add() total = total + 1 return n end
  local function swap() list, key = { 1, 2, 3 }, key % 3 + 1 return 2 end
  total = total + add()
  local less, same = total < add(), total == add() + total - n
  local text = total .. add()
  local element = list[swap()]
  list[key] = swap() * n
  local built = { [key] = swap() }
  -- An upvalue is read in its turn.
  local function outer() return total + add() end
  return outer(), total, less, same, text, element, table.concat(list, " "), next(built)
end

local last
for n = 1, 40 do
  last = table.pack(scenario(n))
  if n % 13 == 0 then print(table.unpack(last, 1, last.n)) end
end
