-- Gives the API the seller's key in place of the customer's. Envoy runs these
-- first lines when it loads its config, so it does not start without the key.
local variable = {{quote .Variable}}
local key = (os.getenv(variable) or ""):match("^%s*([!-~]+)%s*$")
if not key then
  error("the variable " .. variable .. " must hold the upstream's key, as one word", 0)
end

---@param request table Envoy's stream handle
function envoy_on_request(request)
  local headers = request:headers()
  {{- range .Removed}}
  headers:remove({{quote .}})
  {{- end}}
  headers:replace({{quote .Header}}, {{with .Prefix}}{{quote .}} .. {{end}}key)
end
