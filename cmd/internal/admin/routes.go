package admin

import "github.com/plangate/plangate/cmd/internal/access"

// Every route is declared here. One that the command line calls has a name.

// The policy, and deciding by it.
var (
	GetPolicy = declare(route{
		id: "getPolicy", pattern: "GET /v1/policy", role: access.Read, needs: needsPolicy,
		summary: "The policy in force, as it was understood, with no secret.",
	}, (*API).policy)
	Explain = declare(route{
		id: "explain", pattern: "POST /v1/explain", role: access.Read, needs: needsPolicy,
		summary: "How a request would be decided. Charges nothing.",
	}, (*API).explain)
	_ = declare(route{
		id: "check", pattern: "POST /v1/check", role: access.Check, needs: needsPolicy,
		summary: "Decide and charge a request, or one rule for an identity. A refusal is a 200 with allowed false.",
	}, (*API).check)
	_ = declare(route{
		id: "settle", pattern: "POST /v1/settle", role: access.Check, needs: needsPolicy,
		summary: "Settle the ticket of a check.",
	}, (*API).settle)
)

// Usage, counters and bans.
var (
	GetUsage = declare(route{
		id: "getUsage", pattern: "GET /v1/usage", role: access.Read, otherRole: access.Billing, needs: needsPolicy,
		summary: "The limits of an account or an address. Spends nothing.",
	}, (*API).usage)
	ListDailyUsage = declare(route{
		id: "listDailyUsage", pattern: "GET /v1/usage/daily", role: access.Read, otherRole: access.Billing, needs: needsPolicy,
		summary: "The plan's admitted cost, by account and then by day. Without usage_history, only what can be billed.",
	}, (*API).dailyUsage)
	ListUsageDetail = declare(route{
		id: "listUsageDetail", pattern: "GET /v1/usage/detail", role: access.Read, otherRole: access.Billing, needs: needsPolicy,
		summary:     "Amounts by account, day, meter and model. Without usage_history, only what can be billed.",
		description: "A page has up to 10,000 rows, and may be short before the last.",
	}, (*API).usageDetail)
	GetUsageRetention = declare(route{
		id: "getUsageRetention", pattern: "GET /v1/usage/retention", role: access.Read, otherRole: access.Billing, needs: needsPolicy,
		summary: "How long daily usage is kept.",
	}, (*API).usageRetention)
	Reset = declare(route{
		id: "reset", pattern: "POST /v1/reset", role: access.Support, needs: needsPolicy, mayTakeLong: true,
		summary: "Clear a caller's counters, and free their slots.",
		description: "support clears no cap, and nothing under a plan or rule that counts money or has a limit with beyond. " +
			"The warning names what stays. If that is all that is in use, the answer is 403.",
	}, (*API).reset)
	_ = declare(route{
		id: "listObstacles", pattern: "GET /v1/obstacles", role: access.Read, needs: needsPolicy,
		summary: "The refusals that an address would get now without a key. An account's are in /v1/accounts/show.",
	}, (*API).listObstacles)
	ListBans = declare(route{
		id: "listBans", pattern: "GET /v1/bans", role: access.Read, needs: needsPolicy,
		summary: "The bans in force, of one caller or of all.",
	}, (*API).listBans)
	AddBan = declare(route{
		id: "ban", pattern: "POST /v1/bans", role: access.Support, needs: needsPolicy,
		summary: "Ban a caller on every path that is not exempt. A longer ban that is in force stays.",
	}, (*API).ban)
	LiftBans = declare(route{
		id: "liftBans", pattern: "POST /v1/bans/lift", role: access.Support, needs: needsPolicy,
		summary: "End a caller's bans and backoff.",
	}, (*API).lift)
	GetDescriptorUsage = declare(route{
		id: "getDescriptorUsage", pattern: "POST /v1/descriptors/usage", role: access.Read, needs: needsDescriptors,
		summary: "What one descriptor has used. It is a POST so that no value is in a URL.",
	}, (*API).descriptorUsage)
	ResetDescriptor = declare(route{
		id: "resetDescriptor", pattern: "POST /v1/descriptors/reset", role: access.Support, needs: needsDescriptors,
		summary: "Empty one descriptor's counter.",
	}, (*API).resetDescriptor)
)

// Calls, and the books.
var (
	ListCalls = declare(route{
		id: "listCalls", pattern: "GET /v1/calls", role: access.Read, otherRole: access.Billing, needs: needsPolicy,
		summary: "The records of calls that cost money or tokens, and of their corrections.",
		description: "An account's come newest first, with those that it paid for as a parent. " +
			"Without an account they come in the order in which they were written, and the cursor gives every record once. " +
			"A page has up to 10,000, and with a filter it may be empty before the last.",
	}, (*API).listCalls)
	SearchCalls = declare(route{
		id: "searchCalls", pattern: "POST /v1/calls/search", role: access.Read, otherRole: access.Billing, needs: needsPolicy,
		summary: "As GET /v1/calls. What a person types may be a key, and this keeps it out of the URL.",
	}, (*API).listCalls)
	CorrectCall = declare(route{
		id: "correctCall", pattern: "POST /v1/calls/correct", role: access.Admin, needs: needsPolicy,
		summary:     "Say what a call should have cost. A new record has the difference, so this is safe to send again.",
		description: "The difference is in today's usage. A lower cost takes back overage first, and then returns credit.",
	}, (*API).correctCall)
	CheckBooks = declare(route{
		id: "checkBooks", pattern: "GET /v1/books/check", role: access.Read, needs: needsPolicy,
		summary: "Compare the store's balances and long limits with the books. What differs is then repaired.",
	}, (*API).checkBooks)
)

// Accounts and their credit.
var (
	_ = declare(route{
		id: "listAccounts", pattern: "GET /v1/accounts", role: access.Read, needs: needsPolicy,
		summary: "Accounts with their usage.",
		description: "Accounts with a record, or a static or managed key, come first, by name. Those of a lookup or a token follow. " +
			"limit, up to 2,000, is how many accounts a page looks at before near and top apply. " +
			"For the largest of all, merge every page's top.",
	}, (*API).listAccounts)
	SearchAccounts = declare(route{
		id: "searchAccounts", pattern: "POST /v1/accounts/search", role: access.Read, needs: needsPolicy,
		summary: "As GET /v1/accounts. What a person types may be a key, and this keeps it out of the URL.",
	}, (*API).listAccounts)
	ShowAccount = declare(route{
		id: "showAccount", pattern: "GET /v1/accounts/show", role: access.Read, needs: needsPolicy,
		summary: "All that is known of an account. Its usage by day is at /v1/usage/detail, and its changes at /v1/audit.",
	}, (*API).showAccount)
	SetAccount = declare(route{
		id: "setAccount", pattern: "POST /v1/accounts/set", role: access.Support, needs: needsPolicy,
		summary: "Change some of an account's fields. Its usage stays.",
		description: "A field that is absent stays, and an empty string clears one. " +
			"Limits or rules with an until are a raise, which is added to those in force. " +
			"support may give only a raise, of limits that neither count money nor have beyond. Any other change needs admin.",
	}, (*API).setAccount)
	EndRaise = declare(route{
		id: "endRaise", pattern: "POST /v1/accounts/end-raise", role: access.Support, needs: needsPolicy,
		summary:     "End one of an account's raises, and change nothing else.",
		description: "A raise that changes a limit which counts money, or has beyond, needs admin.",
	}, (*API).endRaise)
	SuspendAccount = declare(route{
		id: "suspendAccount", pattern: "POST /v1/accounts/suspend", role: access.Admin, needs: needsPolicy,
		summary: "Refuse the requests of an account, and of those below it, with 402.",
	}, (*API).suspend)
	ResumeAccount = declare(route{
		id: "resumeAccount", pattern: "POST /v1/accounts/resume", role: access.Admin, needs: needsPolicy,
		summary: "End an account's suspension.",
	}, (*API).resume)
	ListBalances = declare(route{
		id: "listBalances", pattern: "GET /v1/credit", role: access.Read, needs: needsPolicy,
		summary: "An account's balances.",
	}, (*API).listBalances)
	AddCredit = declare(route{
		id: "addCredit", pattern: "POST /v1/credit", role: access.Billing, needs: needsPolicy,
		summary: "Add to a balance. An id counts once, so this is safe to send again.",
	}, (*API).addCredit)
	ListDeposits = declare(route{
		id: "listDeposits", pattern: "GET /v1/credit/deposits", role: access.Read, needs: needsPolicy,
		summary: "The deposits to one balance, by id.",
	}, (*API).listDeposits)
)

// Keys.
var (
	_ = declare(route{
		id: "listKeys", pattern: "GET /v1/keys", role: access.Read, needs: needsPolicy,
		summary: "Managed keys, in order, with their total.",
	}, (*API).listKeys)
	SearchKeys = declare(route{
		id: "searchKeys", pattern: "POST /v1/keys/search", role: access.Read, needs: needsPolicy,
		summary: "As GET /v1/keys. What a person types may be a key, and this keeps it out of the URL.",
	}, (*API).listKeys)
	CreateKey = declare(route{
		id: "createKey", pattern: "POST /v1/keys", role: access.Admin, needs: needsPolicy,
		summary: "Make a key. Only this answer has it.",
	}, (*API).createKey)
	_ = declare(route{
		id: "getKey", pattern: "GET /v1/keys/{id}", role: access.Read, needs: needsPolicy,
		summary: "One managed key.",
	}, (*API).getKey)
	RotateKey = declare(route{
		id: "rotateKey", pattern: "POST /v1/keys/{id}/rotate", role: access.Admin, needs: needsPolicy,
		summary: "Make a new key on the same quota, and let the old one expire.",
	}, (*API).rotateKey)
	RevokeKey = declare(route{
		id: "revokeKey", pattern: "POST /v1/keys/{id}/revoke", role: access.Admin, needs: needsPolicy, ignoresBody: true,
		summary: "End a key for good.",
	}, (*API).revokeKey)
	SetKeyPlan = declare(route{
		id: "setPlan", pattern: "POST /v1/keys/{id}/plan", role: access.Admin, needs: needsPolicy,
		summary: "Move a key to another plan.",
	}, (*API).setPlan)
	EditKey = declare(route{
		id: "editKey", pattern: "POST /v1/keys/{id}/edit", role: access.Admin, needs: needsPolicy,
		summary:     "Change some of a key's fields.",
		description: "A field that is absent stays, and an empty string clears one.",
	}, (*API).editKey)
	ForgetKeys = declare(route{
		id: "forget", pattern: "POST /v1/keys/forget", role: access.Admin, needs: needsPolicy,
		summary: "Make every replica ask the lookup again.",
	}, (*API).forget)
	ExportKeys = declare(route{
		id: "exportKeys", pattern: "GET /v1/keys/export", role: access.Admin, needs: needsPolicy,
		summary:     "Managed keys with their digests.",
		description: "It needs admin, as a short imported key could be guessed from its digest.",
	}, (*API).exportKeys)
	ImportKeys = declare(route{
		id: "importKeys", pattern: "POST /v1/keys/import", role: access.Admin, needs: needsPolicy,
		summary: "Add up to 2,000 keys, all or none. No existing key is changed.",
	}, (*API).importKeys)
)

// Tokens, the audit trail and backups.
var (
	_ = declare(route{
		id: "whoami", pattern: "GET /v1/whoami", role: access.Read,
		summary: "The name and role of the caller's token.",
	}, (*API).whoami)
	ListTokens = declare(route{
		id: "listTokens", pattern: "GET /v1/tokens", role: access.Admin,
		summary: "The named tokens, oldest first.",
	}, (*API).listTokens)
	CreateToken = declare(route{
		id: "createToken", pattern: "POST /v1/tokens", role: access.Admin,
		summary: "Make a named token. Only this answer has it.",
	}, (*API).createToken)
	RevokeToken = declare(route{
		id: "revokeToken", pattern: "POST /v1/tokens/revoke", role: access.Admin,
		summary: "End a token, on every replica within a second.",
	}, (*API).revokeToken)
	ListAudit = declare(route{
		id: "listAudit", pattern: "GET /v1/audit", role: access.Read,
		summary: "The changes and policy reloads, newest first, up to 1,000 on a page.",
	}, (*API).listAudit)
	ListBackup = declare(route{
		id: "listBackup", pattern: "GET /v1/backup", role: access.Admin, mayTakeLong: true,
		summary: "All that the store and the books hold, about 1,000 items on a page. Ask one replica for all pages. A page that has a next may be empty.",
	}, (*API).listBackup)
	BeginRestore = declare(route{
		id: "beginRestore", pattern: "POST /v1/restore/begin", role: access.Admin, mayTakeLong: true,
		summary: "Begin to restore a backup into an empty store and empty books, or begin one again that was cut off.",
	}, (*API).beginRestore)
	RestoreItems = declare(route{
		id: "restoreItems", pattern: "POST /v1/restore/items", role: access.Admin, mayTakeLong: true,
		summary: "Load the backup's next items, in their order. It is safe to send again.",
	}, (*API).restoreItems)
	EndRestore = declare(route{
		id: "endRestore", pattern: "POST /v1/restore/end", role: access.Admin, mayTakeLong: true,
		summary: "End the restore, and have every replica read the keys and accounts.",
	}, (*API).endRestore)
)

// What the API says of itself, and of its server.
var (
	_ = declare(route{
		id: "getOpenAPI", pattern: "GET /v1/openapi.yaml", role: access.Read,
		summary: "This description.",
	}, (*API).openAPI)
	_ = declare(route{
		id: "getOverview", pattern: "GET /dashboard/activity", role: access.Read,
		summary: "The last five minutes of traffic. It is for the dashboard, and may change in any release.",
	}, (*API).getOverview)
)
