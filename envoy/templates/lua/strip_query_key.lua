-- Removes the key from the query, and leaves every other byte as it is. Envoy's
-- own ways to remove a parameter would decode and sort the rest.
local key_name = {{quote .Identity.KeyQuery}}

---@param request table Envoy's stream handle
function envoy_on_request(request)
  local target = request:headers():get(":path") or ""
  local path, query = target:match("^([^?]*)%?(.*)$")
  if not query or not query:find(key_name, 1, true) then
    return
  end
  local kept = {}
  for parameter in (query .. "&"):gmatch("([^&]*)&") do
    if parameter:match("^[^=]*") ~= key_name then
      table.insert(kept, parameter)
    end
  end
  if #kept > 0 then
    path = path .. "?" .. table.concat(kept, "&")
  end
  request:headers():replace(":path", path)
end
