-- A gRPC call that failed still has the HTTP status 200. Its own status comes in
-- the headers or the trailers. The body passes while this waits for those.

---@param response table Envoy's stream handle
function envoy_on_response(response)
  local content_type = response:headers():get("content-type") or ""
  if not content_type:find("^application/grpc") then
    return
  end
  local status = response:headers():get("grpc-status")
  if not status then
    local trailers = response:trailers()
    status = trailers and trailers:get("grpc-status")
  end
  if status then
    response:streamInfo():dynamicMetadata():set("plangate.response", {{quote grpcStatusEntry}}, status)
  end
end
