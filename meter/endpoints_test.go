package meter

import (
	"strings"
	"testing"
)

func TestTheWorkOfEachPath(t *testing.T) {
	for _, c := range []struct {
		method string
		want   Work
		paths  string
	}{
		{"POST", Free, `/v1/messages/count_tokens?beta=true /v1/responses/input_tokens /v1/responses/resp_1/cancel
			/v1/chat/completions/chatcmpl-1 /v1/moderations /v1/files /v1/uploads /v1/uploads/u/parts /v1/uploads/u/complete
			/v1/uploads/u/cancel /v1/containers/c/files /v1/vector_stores /v1/vector_stores/v /v1/vector_stores/v/files
			/v1/vector_stores/v/files/f /v1/vector_stores/v/file_batches /v1/vector_stores/v/file_batches/b/cancel
			/v1/conversations/c/items /v1/assistants /v1/assistants/a /v1/agents /v1/agents/agent_1 /v1/skills /v1/skills/s
			/v1/skills/s/versions /v1/threads /v1/threads/t /v1/threads/t/messages /v1/threads/t/messages/m /v1/threads/t/runs/r
			/v1/threads/t/runs/r/cancel /v1/batches/b/cancel /v1/messages/batches/b/cancel /v1/fine_tuning/jobs/j/cancel
			/v1/fine_tuning/jobs/j/pause /v1/evals/e/runs/r/cancel /v1/realtime/calls/c/hangup /v1/realtime/calls/c/reject
			/v1/live/sessions/s/hangup /v1/live/sessions/s/reject /tokenize /v1/detokenize
			/v1beta/models/m:countTokens /v1beta/interactions/i/cancel /v1beta/batches/b:cancel /upload/v1beta/files
			/v1/publishers/google/models/m:countTokens /v1/publishers/google/models/m:computeTokens
			/v1/projects/p/locations/l/publishers/google/models/m:countTokens
			/v1/projects/p/locations/l/publishers/google/models/m:computeTokens
			/model/m%3A0/count-tokens /model/arn%3Aaws%3Aprofile%2Fa1/count-tokens
			/openai/files /openai/v1/files /shop/anthropic/v1/messages/count_tokens`},
		{"GET", Free, `/v1/models /v1/models/org/m /v1/responses/resp_1?stream=true /v1/responses/resp_1/input_items
			/v1/chat/completions/chatcmpl-1 /v1/files/f/content /v1/conversations/c /v1/vector_stores /v1/containers /v1/assistants
			/v1/threads/t/runs /v1/skills /v1/batches /v1/messages/batches/b/results /v1/fine_tuning/jobs /v1/evals /v1/videos/v
			/v1beta/interactions/i /v1beta/cachedContents /api/tags`},
		{"POST", WebSocket, `/v1/realtime/calls /v1/realtime/calls/c/accept /v1/realtime/client_secrets /v1/realtime/sessions
			/v1/realtime/transcription_sessions /v1/realtime/translations/client_secrets /v1/live/sessions /v1/live/sessions/s/accept
			/v1/live/sessions/s/fork /v1/chatkit/sessions /v1alpha/auth_tokens /model/m/invoke-with-bidirectional-stream`},
		{"POST", Background, `/v1/videos /v1/videos/edits /v1/videos/v/remix /v1/containers /v1/evals/e/runs /v1/threads/runs
			/v1/threads/t/runs /v1/threads/t/runs/r/submit_tool_outputs /v1/agents/environments /v1/agents/automations
			/v1/agents/automations/a /v1/agents/automations/a/invocations /v1/agents/automations/a/resume /v1/agents/sessions
			/v1/sessions /v1/sessions/s/events /v1/deployments /v1/deployments/d/run /v1/deployments/d/unpause /v1/dreams
			/v1beta/models/m:predictLongRunning /v1beta/cachedContents /v1beta/cachedContents/c /v1beta/triggers
			/v1beta/triggers/t/executions /async-invoke`},
		{"POST", Batches, `/v1/batches /v1/messages/batches /v1/batch/jobs /v1beta/models/m:batchGenerateContent /v1/embed-jobs
			/v1beta/models/m:asyncBatchEmbedContent /v1/projects/p/locations/l/batchPredictionJobs /model-invocation-job
			/v1/Batches/ //v1//batches?x=/files /v1/b%61tches /v1%2Fbatches /v1/batches/. /v1/files/batches`},
		{"POST", FineTuning, `/v1/fine_tuning/jobs /v1/fine_tuning/jobs/j/resume /v1/fine_tuning/alpha/graders/run /v1beta/tunedModels
			/v1/projects/p/locations/l/tuningJobs /model-customization-jobs /v1/finetuning/finetuned-models`},

		// None of these may pass for a free path.
		{"POST", Metered, `/v1/chat/completions /v1/responses /v1/responses/compact /v1/agents/completions /v1/unknown / /v1
			/v1/unknown/cancel /v1/unknown/files /unknown/files /v1/chat/completions/count_tokens /chat/completions/v1/files
			/v1/chat/completions?x=/v1/files /generate;/v1/files /v1/assistants/.. /v1/assistants/%2e%2e /v1/assistants/..%5Cresponses
			/v1/assistants/..%252Fresponses /v1/responses#/cancel /v1/responses/resp_1 /v1/models/m
			/openai/deployments/files/embeddings /v1beta/models/m:generateContent/m:countTokens /v1/conversations`},
		{"GET", Metered, `/v1/chat/completions /v1/responses /v1/realtime /v1/unknown /v1beta/models/m:generateContent /v1/files/../generate`},
		{"", Metered, "/v1/files /v1/models"},
		{"", Batches, "/v1/batches"},
	} {
		for path := range strings.FieldsSeq(c.paths) {
			equal(t, c.method+" "+path, WorkOf(c.method, path, ""), c.want)
		}
	}
}

func TestOnlyAWebSocketUpgradeCannotBeMetered(t *testing.T) {
	equal(t, "on a free path", WorkOf("GET", "/v1/models", "h2c, WebSocket"), WebSocket)
	equal(t, "over HTTP/2", WorkOf("CONNECT", "/v1/responses", ""), WebSocket)
	equal(t, "as Java sends it", WorkOf("POST", chatPath, "h2c"), Metered)
}

func TestTheBodyMayChangeTheWork(t *testing.T) {
	for _, c := range []struct {
		method, target, body string
		want                 Work
	}{
		{"POST", "/v1/responses", `{"background":true}`, Background},
		{"POST", "/v1/responses", `{"background":false}`, Metered},
		{"POST", "/v1/images/generations", `{"background":"opaque"}`, Metered},
		{"POST", "/v1/conversations", `{"items":[]}`, Free},
		{"POST", "/v1/conversations/c", ``, Free},
		{"POST", "/v1/conversations/c", `{"inputs":"Hi"}`, Metered},
		{"POST", "/v1/files", `any bytes`, Free},
		{"POST", "/v1/audio/transcriptions", `{"response_format":"srt"}`, NoUsage},
		{"POST", "/v1/audio/translations", `{}`, NoUsage},
		{"POST", "/v1/audio/translations", `{"response_format":"verbose_json"}`, Metered},
		{"GET", "/v1/responses/resp_1", ``, Free},
		{"GET", "/v1/responses/resp_1", `{}`, Metered},
		{"GET", "/v1/batches", `{}`, Batches},
	} {
		request, err := ReadRequest([]byte(c.body), RequestOptions{Method: c.method, Target: c.target, LLM: true})
		equal(t, c.target+": error", err, nil)
		equal(t, c.method+" "+c.target+" "+c.body, request.Work, c.want)
	}
}
