-- To-be-closed variables close in order on every way out of hot code.
local log = {}
local function flush(...) print(table.concat(log, " "), ...) log = {} end
local meta = {}
function meta.__close(self, problem)
  log[#log + 1] = self.name .. ":" .. tostring(problem)
  if self.action then self.action(self.name, 0) end
end
local function resource(name, action) return setmetatable({ name = name, action = action }, meta) end

local function leave(way, action)
  local outer <close> = resource("outer")
  for i = 1, 2 do
    local nothing <close> = false
    local inner <close> = resource("inner" .. i, action)
    if way == "break" then break end
    if way == "goto" then goto out end
    if way == "return" then return i, nil, "three" end
    if way == "call" then return select(2, 1, 2, #log) end
    if way == "error" then error("thrown", 0) end
    if way == "yield" then coroutine.yield("waiting") end
  end
  log[#log + 1] = "after"
  ::out::
end
for _ = 1, 30 do leave() end
log = {}
for _, way in ipairs { "end", "break", "goto", "return", "call", "error" } do
  flush(pcall(leave, way))
  flush(pcall(leave, way, error))
end

local thread = coroutine.create(leave)
flush(coroutine.resume(thread, "yield"))
flush(coroutine.close(thread))
thread = coroutine.create(leave)
flush(coroutine.resume(thread, "error"))
flush(coroutine.close(thread))
local resume = coroutine.wrap(pcall)
flush(resume(leave, "error", coroutine.yield))
flush(resume())
resume = coroutine.wrap(leave)
flush(resume("return", coroutine.yield))
flush(resume())

local function search(wanted, closing)
  for _, value in next, { 1, 2, 3 }, nil, closing do
    if value == wanted then return value end
  end
end
for i = 1, 30 do search(i % 4) end
flush(search(2, resource("found")), search(5, resource("exhausted")))
flush((select(2, pcall(search, 1, {})):match(":%d+: (.*)")))
meta.__close = function(self) log[#log + 1] = self.name:upper() end
flush(leave())
