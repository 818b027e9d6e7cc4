-- Marks the requests that a rule which reads the body may match, so that Envoy
-- buffers only those. plangate makes the exact match. If this misses a request,
-- plangate refuses it, so no spelling gets past a limit.

---@class Match
---@field segments string[] "*" is any one segment, and a final "**" is any number
---@field methods string[] empty for any method
---@field hosts string[] empty for any host

---@type Match[]
local matches = {
  {{- range .BodyMatches}}
  {segments = {{template "lua_list" .Segments}}, methods = {{template "lua_list" .Methods}}, hosts = {{template "lua_list" .Hosts}}},
  {{- end}}
}
local max_body = {{.MaxBody}}
local method_headers = {":method"{{range .MethodOverrides}}, {{quote .}}{{end}}}
local host_headers = {":authority", {{quote .HostOverride}}}

---@param text string
---@return string
local function unescape(text)
  return (text:gsub("%%(%x%x)", function(hex) return string.char(tonumber(hex, 16)) end))
end

---Returns the path decoded and in lower case, and whether all servers find the same segments in it.
---@param target string
---@return string, boolean
local function read_path(target)
  local sent = target:match("^[^?]*")
  if not sent:find("[^%w/_.~:@,=+-]") and not sent:find("//", 1, true) and not sent:find("/.", 1, true) then
    return sent:lower(), true
  end
  -- These two letters are the only ones outside ASCII whose lower case is in it.
  local path = unescape(unescape(sent)):gsub("\226\132\170", "k"):gsub("\196\176", "i")
  return path:lower(), false
end

---A server may drop an ending such as ".json", or run /login.php for /login.php/x.
---@param segments string[]
---@param path string
---@return boolean
local function fits_plain_path(segments, path)
  local next_segment = path:gmatch("[^/]+")
  local segment = ""
  for _, wanted in ipairs(segments) do
    if wanted == "**" then
      return true
    end
    segment = next_segment()
    if not segment or wanted ~= "*" and segment ~= wanted and segment:sub(1, #wanted + 1) ~= wanted .. "." then
      return false
    end
  end
  return next_segment() == nil or segment:find(".", 1, true) ~= nil
end

---However a server reads an odd path, it only drops parts of it. So the wanted
---segments must all be there, in their order.
---@param segments string[]
---@param path string
---@return boolean
local function fits_odd_path(segments, path)
  local from = 1
  for _, wanted in ipairs(segments) do
    if wanted ~= "*" and wanted ~= "**" then
      local _, last = path:find(wanted, from, true)
      if not last then
        return false
      end
      from = last + 1
    end
  end
  return true
end

---Reports whether one of some headers contains one of some values, in any case.
---@param headers table Envoy's header object
---@param names string[]
---@param values string[] empty for any value
---@return boolean
local function mentions(headers, names, values)
  for _, name in ipairs(names) do
    local text = (headers:get(name) or ""):lower()
    for _, value in ipairs(values) do
      if text:find(value:lower(), 1, true) then
        return true
      end
    end
  end
  return #values == 0
end

---@param request table Envoy's stream handle
function envoy_on_request(request)
  local headers = request:headers()
  -- plangate can refuse such a body by its length alone.
  if (tonumber(headers:get("content-length") or "") or 0) > max_body then
    return
  end
  local target = headers:get(":path") or ""
  local path, is_plain = read_path(target)
  local fits_path = is_plain and fits_plain_path or fits_odd_path
  for _, match in ipairs(matches) do
    if fits_path(match.segments, path)
      and mentions(headers, method_headers, match.methods)
      and mentions(headers, host_headers, match.hosts) then
      request:streamInfo():dynamicMetadata():set("plangate.request", "body", true)
      return
    end
  end
end

{{define "lua_list"}}{ {{- range $i, $item := .}}{{if $i}}, {{end}}{{quote $item}}{{end -}} }{{end}}
