openapi: 3.1.0
info:
  title: plangate admin API
  version: "1"
  description: >-
    Each call has an x-role: the least role that may make it. admin includes all
    roles, and support includes read. An amount is a whole number, or a decimal
    where money is true.
  license: {name: Apache-2.0, identifier: Apache-2.0}
servers: [{url: "http://127.0.0.1:8080"}]
security: [{token: []}]

paths:
  /v1/openapi.yaml:
    get:
      operationId: getOpenAPI
      x-role: read
      summary: This file.
      responses:
        "200": {description: OK, content: {application/yaml: {}}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/policy:
    get:
      operationId: getPolicy
      x-role: read
      summary: The policy in force, as it was understood, with no secret.
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/Policy"}}}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/explain:
    post:
      operationId: explain
      x-role: read
      summary: How a request would be decided. Charges nothing.
      requestBody: {content: {application/json: {schema: {$ref: "#/components/schemas/Request"}}}}
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/Explanation"}}}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/check:
    post:
      operationId: check
      x-role: check
      summary: Decide and charge a request, or one rule for an identity. A refusal is a 200 with allowed false.
      requestBody: {content: {application/json: {schema: {$ref: "#/components/schemas/Check"}}}}
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/Decision"}}}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/settle:
    post:
      operationId: settle
      x-role: check
      summary: Settle the ticket of a check.
      requestBody: {content: {application/json: {schema: {$ref: "#/components/schemas/Settlement"}}}}
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/Settled"}}}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/usage:
    get:
      operationId: getUsage
      x-role: read
      summary: The limits of an account or an address. Spends and writes nothing.
      parameters: [{$ref: "#/components/parameters/account"}, {$ref: "#/components/parameters/address"}]
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/Usage"}}}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/usage/daily:
    get:
      operationId: listDailyUsage
      x-role: read
      summary: The plan's admitted cost, by account and then by day. Needs usage_history in the policy.
      parameters: [{$ref: "#/components/parameters/from"}, {$ref: "#/components/parameters/to"}, {$ref: "#/components/parameters/account"}, {$ref: "#/components/parameters/cursor"}, {$ref: "#/components/parameters/limit"}]
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/DayPage"}}}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/usage/detail:
    get:
      operationId: listUsageDetail
      x-role: read
      summary: Amounts by account, day, meter and model. Needs usage_history in the policy.
      description: >-
        limit counts meters' days, up to 10,000, and each has a row for every model.
      parameters:
        - $ref: "#/components/parameters/from"
        - $ref: "#/components/parameters/to"
        - $ref: "#/components/parameters/account"
        - $ref: "#/components/parameters/cursor"
        - $ref: "#/components/parameters/limit"
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/DetailPage"}}}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/reset:
    post:
      operationId: reset
      x-role: support
      summary: Clear a caller's counters, and free their slots.
      requestBody: {content: {application/json: {schema: {$ref: "#/components/schemas/Subject"}}}}
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/Done"}}}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/descriptors/usage:
    post:
      operationId: getDescriptorUsage
      x-role: read
      summary: What one descriptor has used. It is a POST so that no value is in a URL.
      requestBody: {content: {application/json: {schema: {$ref: "#/components/schemas/Descriptor"}}}}
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/DescriptorUsage"}}}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/descriptors/reset:
    post:
      operationId: resetDescriptor
      x-role: support
      summary: Empty one descriptor's counter.
      requestBody: {content: {application/json: {schema: {$ref: "#/components/schemas/Descriptor"}}}}
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/Done"}}}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/bans:
    get:
      operationId: listBans
      x-role: read
      summary: The bans in force, of one caller or of all.
      parameters: [{$ref: "#/components/parameters/account"}, {$ref: "#/components/parameters/address"}, {$ref: "#/components/parameters/cursor"}, {$ref: "#/components/parameters/limit"}]
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/BanPage"}}}}
        default: {$ref: "#/components/responses/Problem"}
    post:
      operationId: ban
      x-role: support
      summary: Ban a caller on every path that is not exempt. A longer ban that is in force stays.
      requestBody: {content: {application/json: {schema: {$ref: "#/components/schemas/NewBan"}}}}
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/Banned"}}}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/bans/lift:
    post:
      operationId: liftBans
      x-role: support
      summary: End a caller's bans and backoff.
      requestBody: {content: {application/json: {schema: {$ref: "#/components/schemas/Subject"}}}}
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/Done"}}}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/accounts:
    get:
      operationId: listAccounts
      x-role: read
      summary: Accounts with their usage.
      description: >-
        Accounts with a record, or a static or managed key, come first, by name. Those of
        a lookup or a token follow. limit, up to 2,000, is how many accounts a page looks
        at before near and top apply. For the largest of all, merge every page's top.
      parameters:
        - {name: search, in: query, description: "Part of the name in any letter case, or a key's id.", schema: {type: string}}
        - {name: near, in: query, description: "Only those that have used this share of some limit, such as 80%.", schema: {type: string}}
        - {name: top, in: query, description: "Only so many of this page: those that used the most, largest first.", schema: {type: integer, minimum: 1}}
        - {name: meter, in: query, description: "The rule whose amounts are shown and ranked; the plan unless given.", schema: {type: string}}
        - $ref: "#/components/parameters/cursor"
        - $ref: "#/components/parameters/limit"
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/AccountSummaryPage"}}}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/accounts/show:
    get:
      operationId: showAccount
      x-role: read
      summary: All that is known of an account. Its usage by day is at /v1/usage/detail, and its changes at /v1/audit.
      parameters:
        - $ref: "#/components/parameters/account"
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/AccountPage"}}}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/accounts/set:
    post:
      operationId: setAccount
      x-role: support
      summary: Change some of an account's fields. Its usage stays.
      description: >-
        support may give only limits or rules, with an until. Any other change needs admin.
      requestBody: {content: {application/json: {schema: {$ref: "#/components/schemas/AccountEdit"}}}}
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/ChangedAccount"}}}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/accounts/suspend:
    post:
      operationId: suspendAccount
      x-role: admin
      summary: Refuse the requests of an account, and of those below it, with 402.
      requestBody: {content: {application/json: {schema: {$ref: "#/components/schemas/Suspension"}}}}
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/ChangedAccount"}}}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/accounts/resume:
    post:
      operationId: resumeAccount
      x-role: admin
      summary: End an account's suspension.
      requestBody: {content: {application/json: {schema: {$ref: "#/components/schemas/AccountName"}}}}
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/ChangedAccount"}}}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/credit:
    get:
      operationId: listBalances
      x-role: read
      summary: An account's balances.
      parameters:
        - $ref: "#/components/parameters/account"
        - {name: rule, in: query, description: "Only this rule's, or plan for the plan's.", schema: {type: string}}
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/BalancePage"}}}}
        default: {$ref: "#/components/responses/Problem"}
    post:
      operationId: addCredit
      x-role: admin
      summary: Add to a balance. An id counts once, so this is safe to send again.
      requestBody: {content: {application/json: {schema: {$ref: "#/components/schemas/NewDeposit"}}}}
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/Deposited"}}}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/credit/deposits:
    get:
      operationId: listDeposits
      x-role: read
      summary: The deposits to one balance, by id.
      parameters:
        - $ref: "#/components/parameters/account"
        - {name: rule, in: query, description: "The balance's rule; the plan unless given.", schema: {type: string}}
        - $ref: "#/components/parameters/cursor"
        - $ref: "#/components/parameters/limit"
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/DepositPage"}}}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/keys:
    get:
      operationId: listKeys
      x-role: read
      summary: Managed keys, in order, with their total.
      parameters:
        - $ref: "#/components/parameters/account"
        - {name: search, in: query, description: "Part of the key's account or name in any letter case, or the start of its id.", schema: {type: string}}
        - {name: plan, in: query, description: "Only those on this plan.", schema: {type: string}}
        - {name: status, in: query, description: "Only those in this state.", schema: {enum: [active, expired, revoked]}}
        - {name: order, in: query, description: "By account and then by age, or newest first.", schema: {enum: [account, newest], default: account}}
        - $ref: "#/components/parameters/cursor"
        - $ref: "#/components/parameters/limit"
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/KeyPage"}}}}
        default: {$ref: "#/components/responses/Problem"}
    post:
      operationId: createKey
      x-role: admin
      summary: Make a key. Only this answer has it.
      requestBody: {content: {application/json: {schema: {$ref: "#/components/schemas/NewKey"}}}}
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/Key"}}}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/keys/{id}:
    get:
      operationId: getKey
      x-role: read
      summary: One managed key.
      parameters: [{$ref: "#/components/parameters/id"}]
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/Key"}}}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/keys/{id}/rotate:
    post:
      operationId: rotateKey
      x-role: admin
      summary: Make a new key on the same quota, and let the old one expire.
      parameters: [{$ref: "#/components/parameters/id"}]
      requestBody: {content: {application/json: {schema: {$ref: "#/components/schemas/Rotation"}}}}
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/Key"}}}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/keys/{id}/revoke:
    post:
      operationId: revokeKey
      x-role: admin
      summary: End a key for good.
      parameters: [{$ref: "#/components/parameters/id"}]
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/Key"}}}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/keys/{id}/plan:
    post:
      operationId: setPlan
      x-role: admin
      summary: Move a key to another plan.
      parameters: [{$ref: "#/components/parameters/id"}]
      requestBody: {content: {application/json: {schema: {$ref: "#/components/schemas/PlanChange"}}}}
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/Key"}}}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/keys/{id}/edit:
    post:
      operationId: editKey
      x-role: admin
      summary: Change some of a key's fields.
      parameters: [{$ref: "#/components/parameters/id"}]
      requestBody: {content: {application/json: {schema: {$ref: "#/components/schemas/Edit"}}}}
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/Key"}}}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/keys/forget:
    post:
      operationId: forget
      x-role: admin
      summary: Make every replica ask the lookup again.
      requestBody: {content: {application/json: {schema: {$ref: "#/components/schemas/Forgetting"}}}}
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/Done"}}}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/keys/export:
    get:
      operationId: exportKeys
      x-role: admin
      summary: Managed keys with their digests.
      parameters: [{$ref: "#/components/parameters/account"}, {$ref: "#/components/parameters/cursor"}, {$ref: "#/components/parameters/limit"}]
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/RecordPage"}}}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/keys/import:
    post:
      operationId: importKeys
      x-role: admin
      summary: Add up to 2,000 keys, all or none. No existing key is changed.
      requestBody: {content: {application/json: {schema: {$ref: "#/components/schemas/Import"}}}}
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/Imported"}}}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/whoami:
    get:
      operationId: whoami
      x-role: read
      summary: The name and role of the caller's token.
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/Holder"}}}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/tokens:
    get:
      operationId: listTokens
      x-role: admin
      summary: The named tokens, oldest first.
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/TokenPage"}}}}
        default: {$ref: "#/components/responses/Problem"}
    post:
      operationId: createToken
      x-role: admin
      summary: Make a named token. Only this answer has it.
      requestBody: {content: {application/json: {schema: {$ref: "#/components/schemas/Holder"}}}}
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/Token"}}}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/tokens/revoke:
    post:
      operationId: revokeToken
      x-role: admin
      summary: End a token, on every replica within a second.
      requestBody: {content: {application/json: {schema: {$ref: "#/components/schemas/TokenName"}}}}
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/Token"}}}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/audit:
    get:
      operationId: listAudit
      x-role: read
      summary: The changes and policy reloads, newest first, up to 1,000 on a page.
      parameters:
        - $ref: "#/components/parameters/account"
        - $ref: "#/components/parameters/cursor"
        - $ref: "#/components/parameters/limit"
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/AuditPage"}}}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/backup:
    get:
      operationId: listBackup
      x-role: admin
      summary: All that the store holds, about 1,000 items on a page. A page that has a next may be empty.
      parameters: [{$ref: "#/components/parameters/cursor"}, {$ref: "#/components/parameters/limit"}]
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/BackupPage"}}}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/restore/begin:
    post:
      operationId: beginRestore
      x-role: admin
      summary: Begin to restore a backup into an empty store, or begin one again that was cut off.
      requestBody: {content: {application/json: {schema: {$ref: "#/components/schemas/BackupContents"}}}}
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/Done"}}}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/restore/items:
    post:
      operationId: restoreItems
      x-role: admin
      summary: Load the backup's next items, in their order. It is safe to send again.
      requestBody: {content: {application/json: {schema: {$ref: "#/components/schemas/RestoredItems"}}}}
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/Done"}}}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/restore/end:
    post:
      operationId: endRestore
      x-role: admin
      summary: End the restore, and have every replica read the keys and accounts.
      requestBody: {content: {application/json: {schema: {$ref: "#/components/schemas/Restore"}}}}
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/Done"}}}}
        default: {$ref: "#/components/responses/Problem"}

components:
  securitySchemes:
    token: {type: http, scheme: bearer, description: "The server's PLANGATE_ADMIN_TOKEN, or a named token."}
  responses:
    Problem:
      description: 400 a bad request, 401 a wrong token, 403 a role that is too low, 404 not known, 409 not possible with this store or policy, 503 the store failed.
      content: {application/problem+json: {schema: {$ref: "#/components/schemas/Problem"}}}
  parameters:
    id: {name: id, in: path, required: true, schema: {type: string, pattern: "^[0-9a-f]{16}$"}}
    account: {name: account, in: query, schema: {type: string}}
    address: {name: address, in: query, schema: {type: string}}
    from: {name: from, in: query, description: The first day in UTC., schema: {type: string, format: date}}
    to: {name: to, in: query, description: The last day in UTC., schema: {type: string, format: date}}
    cursor: {name: cursor, in: query, description: The next of the page before., schema: {type: string}}
    limit: {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 100000, default: 100}}
  schemas:
    Problem:
      type: object
      additionalProperties: false
      required: [title, status, detail]
      properties:
        title: {type: string}
        status: {type: integer}
        detail: {type: string}
    Done:
      type: object
      additionalProperties: false
      required: [ok]
      properties:
        ok: {type: boolean}
        warning: {type: string, description: "Why the change may have missed its target."}
    BackupItem:
      type: object
      additionalProperties: false
      required: [kind, namespace, name, data]
      properties:
        kind: {enum: [record, deposit, entry, line, unreadable]}
        namespace: {type: string}
        name: {type: string}
        subject: {type: string, description: "The account that a line of the audit trail is about."}
        data: {type: string, contentEncoding: base64}
    BackupPage:
      type: object
      additionalProperties: false
      required: [items]
      properties:
        items: {type: array, items: {$ref: "#/components/schemas/BackupItem"}}
        next: {type: string}
    BackupContents:
      type: object
      additionalProperties: false
      required: [id]
      properties:
        id: {type: string, description: "Names the backup in the calls that follow, such as a digest of its file."}
        began: {type: string, format: date-time}
        namespaces: {type: [array, "null"], items: {type: string}}
        counts: {type: object, additionalProperties: {type: integer}, description: "The number of items of each kind."}
    Restore:
      type: object
      additionalProperties: false
      required: [id]
      properties:
        id: {type: string}
    RestoredItems:
      type: object
      additionalProperties: false
      required: [id, items]
      properties:
        id: {type: string}
        items: {type: [array, "null"], items: {$ref: "#/components/schemas/BackupItem"}}
    Descriptor:
      type: object
      additionalProperties: false
      required: [domain, entries]
      properties:
        domain: {type: string}
        entries:
          type: array
          items: {type: object, additionalProperties: false, required: [key], properties: {key: {type: string}, value: {type: string}}}
        limit:
          description: The override that Envoy sends with the descriptor, if any.
          type: object
          additionalProperties: false
          required: [unit]
          properties:
            requests_per_unit: {type: integer}
            unit: {type: string, description: "second, minute, hour, day, week, month or year."}
            unit_multiplier: {type: integer, default: 1}
    DescriptorUsage:
      type: object
      additionalProperties: false
      required: [descriptor, rule, limits]
      properties:
        descriptor: {type: string, description: "A value that may be a secret is shown as a digest."}
        rule: {type: string}
        limits:
          type: array
          items:
            type: object
            required: [rate, used, remaining, reset_seconds]
            properties:
              rate: {type: string}
              used: {type: integer, description: "It can be past the limit, after reported usage."}
              remaining: {type: integer}
              reset_seconds: {type: integer}
    Subject:
      type: object
      additionalProperties: false
      properties:
        account: {type: string}
        address: {type: string}
    Policy:
      type: object
      required: [namespace, plans, rules]
      properties:
        namespace: {type: string}
        anonymous: {type: string}
        plans: {type: array, items: {type: object}}
        rules: {type: array, items: {type: object}}
        warnings: {type: array, items: {type: string}}
        rejected:
          type: object
          description: Present while the file on this replica's disk is not in force, as it failed to load.
          required: [at, problems]
          properties:
            at: {type: string}
            problems: {type: array, items: {type: string, description: "With its file and line."}}
    Request:
      type: object
      additionalProperties: false
      required: [path]
      properties:
        method: {type: string}
        path: {type: string, description: "With any query."}
        key: {type: string}
        address: {type: string, description: "The peer; x-forwarded-for counts as the policy says."}
        headers: {type: array, items: {type: string, description: "NAME:VALUE"}}
    Explanation:
      type: object
      additionalProperties: false
      required: [reason, rules, charges]
      properties:
        address: {type: string}
        plan: {type: string}
        account: {type: string}
        key_id: {type: string}
        reason: {type: string}
        status: {type: integer}
        detail: {type: string}
        rules: {type: array, items: {type: object, required: [name, matched, why]}}
        charges: {type: array, items: {type: object, required: [record, cost, held, limits]}}
    Check:
      type: object
      additionalProperties: false
      properties:
        method: {type: string}
        path: {type: string, description: "With any query."}
        key: {type: string}
        address: {type: string, description: "The peer; x-forwarded-for counts as the policy says."}
        headers: {type: array, items: {type: string, description: "NAME:VALUE"}}
        rule: {type: string, description: "Charges this rule alone, in place of a request."}
        identity: {type: string, description: "An account, an address, a key or its id, or the value that the rule is by."}
        values: {type: object, additionalProperties: {type: string}, description: "The value of each item of the rule's by, such as path:id."}
        cost: {type: integer, description: "Multiplies a request's plan cost, or replaces the rule's charge."}
        peek: {type: boolean, description: "Charges nothing."}
    Limit:
      type: object
      additionalProperties: false
      required: [name, rate, window, limit, used, remaining, reset]
      properties:
        name: {type: string}
        rate: {type: string}
        window: {enum: [sliding, fixed, calendar, bucket]}
        model: {type: string, description: "Set where a rule counts each model apart."}
        parent: {type: string, description: "The account whose limit it is, if that is a parent of the caller's."}
        money: {type: boolean}
        shadow: {type: boolean}
        hidden: {type: boolean}
        limit: {type: number}
        used: {type: number, description: "Includes credit_used and overage."}
        remaining: {type: number, description: "Without credit or overage."}
        reset: {type: integer, description: "Seconds until more remains."}
        beyond: {enum: [credit, overage]}
        credit_used: {type: number, description: "What this period has drawn."}
        credit: {type: number, description: "The balance. A decision has it only once remaining is 0."}
        overage: {type: number, description: "This period's excess."}
        cap: {type: number}
    Decision:
      type: object
      additionalProperties: false
      required: [allowed, reason, status, headers, limits]
      properties:
        allowed: {type: boolean}
        reason: {enum: [admitted, exempt, answered, limited, banned, blocked, suspended, unauthenticated, bad_request, unavailable]}
        status: {type: integer}
        detail: {type: string}
        address: {type: string}
        plan: {type: string}
        account: {type: string}
        key_id: {type: string}
        rule: {type: string}
        limit: {type: string, description: "What refused."}
        retry_after: {type: integer, description: "Seconds."}
        ticket: {type: string, description: "If present, settle it when the work has ended."}
        headers: {type: object, additionalProperties: {type: string}}
        limits: {type: array, items: {$ref: "#/components/schemas/Limit"}}
    Settlement:
      type: object
      additionalProperties: false
      required: [ticket]
      properties:
        ticket: {type: string}
        status: {type: integer, default: 200}
        amount: {type: integer, description: "What rules with response_header or response_json are charged."}
        aborted: {type: boolean, description: "Charges at least the reserve."}
    Settled:
      type: object
      additionalProperties: false
      required: [settled]
      properties:
        settled: {type: boolean, description: "False if it was settled before, or too late."}
    Usage:
      type: object
      additionalProperties: false
      required: [limits]
      properties:
        address: {type: string}
        plan: {type: string}
        account: {type: string}
        key_id: {type: string}
        limits: {type: array, items: {$ref: "#/components/schemas/Limit"}}
        slots: {type: array, items: {$ref: "#/components/schemas/Slots"}}
        banned_for: {type: integer, description: "Seconds."}
        suspended: {type: string, description: "The reason, if the account or a parent of it is suspended."}
    Slots:
      type: object
      additionalProperties: false
      required: [name, limit, in_use]
      properties:
        name: {type: string}
        model: {type: string}
        parent: {type: string}
        limit: {type: integer}
        in_use: {type: integer}
        shadow: {type: boolean}
    Day:
      type: object
      additionalProperties: false
      required: [date, account, cost]
      properties:
        date: {type: string}
        account: {type: string}
        cost: {type: integer}
    Ban:
      type: object
      additionalProperties: false
      required: [until, by_operator, cause]
      properties:
        account: {type: string}
        address: {type: string}
        rule: {type: string, description: "Absent for a ban on every path."}
        since: {type: string, description: "Absent for a ban in stored format 1."}
        until: {type: string}
        by_operator: {type: boolean}
        offences: {type: integer, description: "How many it took to earn the ban."}
        limit: {type: string, description: "The limit that refused the last offence."}
        cause: {type: string, description: "The same in words."}
    Banned:
      type: object
      additionalProperties: false
      required: [ok, until]
      properties:
        ok: {type: boolean}
        until: {type: string, description: "When the ban on every path ends."}
        warning: {type: string}
    NewBan:
      type: object
      additionalProperties: false
      required: [for]
      properties:
        account: {type: string}
        address: {type: string}
        for: {type: string, description: "Such as 2h."}
    NewKey:
      type: object
      additionalProperties: false
      required: [plan, account]
      properties:
        name: {type: string}
        plan: {type: string}
        account: {type: string}
        limits: {type: [string, array, object], description: "As a static key has them."}
        rules: {type: [string, object], description: "Limits by rule name."}
        renews: {type: string, description: "A date."}
        expires: {type: string, description: "A date or an RFC 3339 time."}
    Key:
      type: object
      additionalProperties: false
      required: [id, plan, account, status]
      properties:
        id: {type: string}
        name: {type: string}
        plan: {type: string}
        account: {type: string}
        limits: {type: [string, array, object], description: "As a static key has them."}
        rules: {type: [string, object], description: "Limits by rule name."}
        renews: {type: string, description: "A date."}
        expires: {type: string, description: "A date or an RFC 3339 time."}
        created: {type: string}
        revoked: {type: string}
        successor: {type: string, description: "The id of the key that replaced this one."}
        status: {enum: [active, expired, revoked]}
        fault: {type: string, description: "What the policy in force lacks for an active key."}
        key: {type: string, description: "Only in the answer that made it."}
    Record:
      type: object
      additionalProperties: false
      required: [sha256, plan, account]
      properties:
        sha256: {type: string}
        id: {type: string}
        name: {type: string}
        plan: {type: string}
        account: {type: string}
        limits: {type: [string, array, object], description: "As a static key has them."}
        rules: {type: [string, object], description: "Limits by rule name."}
        renews: {type: string, description: "A date."}
        expires: {type: string, description: "A date or an RFC 3339 time."}
        created: {type: string}
        revoked: {type: string}
        successor: {type: string, description: "The id of the key that replaced this one."}
    Rotation:
      type: object
      additionalProperties: false
      properties:
        grace: {type: string, default: 1d, description: 0 ends the old key at once.}
    PlanChange:
      type: object
      additionalProperties: false
      required: [plan]
      properties:
        plan: {type: string}
    Edit:
      type: object
      additionalProperties: false
      description: A field that is absent stays, and an empty string clears one.
      properties:
        plan: {type: string}
        name: {type: string}
        limits: {type: [string, array, object]}
        rules: {type: [string, object]}
        renews: {type: string}
        expires: {type: string}
    Forgetting:
      type: object
      additionalProperties: false
      properties:
        id: {type: string}
        account: {type: string}
        all: {type: boolean}
    Import:
      type: object
      additionalProperties: false
      required: [keys]
      properties:
        keys: {type: array, items: {$ref: "#/components/schemas/Record"}}
        dry_run: {type: boolean}
    Imported:
      type: object
      additionalProperties: false
      required: [added, unchanged]
      properties:
        added: {type: integer}
        unchanged: {type: integer}
        problems: {type: array, items: {type: object, required: [index, detail]}}
    Detail:
      type: object
      additionalProperties: false
      required: [date, account, meter, model, amount, overage, credit]
      properties:
        date: {type: string}
        account: {type: string}
        meter: {type: string, description: "plan, or a rule's name."}
        model: {type: string, description: "Empty if the meter reads none, and for a day's models after the first 64."}
        amount: {type: number, description: "Includes overage and credit."}
        overage: {type: number}
        credit: {type: number}
        money: {type: boolean}
    AccountName:
      type: object
      additionalProperties: false
      required: [account]
      properties:
        account: {type: string}
    Account:
      type: object
      additionalProperties: false
      required: [account]
      properties:
        account: {type: string}
        plan: {type: string, description: "Replaces the plan of each key."}
        limits: {type: string}
        rules: {type: string}
        temporary: {$ref: "#/components/schemas/Temporary"}
        renews: {type: string}
        parent: {type: string}
        suspended: {type: string, description: "The reason."}
    Temporary:
      type: object
      additionalProperties: false
      description: Limits that replace the account's own until some time.
      required: [until]
      properties:
        limits: {type: string}
        rules: {type: string}
        until: {type: string}
    AccountEdit:
      type: object
      additionalProperties: false
      description: A field that is absent stays, and an empty string clears one.
      required: [account]
      properties:
        account: {type: string}
        plan: {type: string}
        limits: {type: [string, array, object], description: "As a static key has them."}
        rules: {type: [string, object], description: "Limits by rule name."}
        until: {type: string, description: "Makes these limits and rules temporary. By itself, it moves their end."}
        renews: {type: string, description: "A date."}
        parent: {type: string, description: "An account that each request is also charged to."}
    Suspension:
      type: object
      additionalProperties: false
      required: [account, reason]
      properties:
        account: {type: string}
        reason: {type: string, description: "What the account's callers are told."}
    ChangedAccount:
      type: object
      additionalProperties: false
      required: [account]
      properties:
        account: {type: string}
        plan: {type: string, description: "Replaces the plan of each key."}
        limits: {type: string}
        rules: {type: string}
        temporary: {$ref: "#/components/schemas/Temporary"}
        renews: {type: string}
        parent: {type: string}
        suspended: {type: string, description: "The reason."}
        warnings: {type: array, items: {type: string}, description: "Where the change does less than it may seem to."}
    AccountSummary:
      type: object
      additionalProperties: false
      required: [account, used, share]
      properties:
        account: {type: string}
        plan: {type: string}
        parent: {type: string}
        suspended: {type: string}
        banned_for: {type: integer, description: "Seconds."}
        used: {type: number, description: "Of the meter: in the last 30 days with usage_history, and otherwise under its longest limit."}
        fullest: {$ref: "#/components/schemas/Limit"}
        share: {type: number, description: "What is used of the fullest limit; 1 is all of it."}
        fault: {type: string, description: "Why the account's plan cannot be worked out."}
    AccountPage:
      type: object
      additionalProperties: false
      required: [record, keys, parents, children, credit, bans, refusals]
      properties:
        record: {$ref: "#/components/schemas/Account"}
        usage: {$ref: "#/components/schemas/Usage"}
        keys: {type: array, items: {$ref: "#/components/schemas/AccountKey"}, description: "Its static keys, its 50 newest managed keys, and its latest lookup or token."}
        parents: {type: array, items: {$ref: "#/components/schemas/Account"}, description: "Nearest first."}
        children: {type: array, items: {type: string}}
        credit: {type: array, items: {$ref: "#/components/schemas/Balance"}}
        bans: {type: array, items: {$ref: "#/components/schemas/Ban"}}
        refusals: {type: array, items: {$ref: "#/components/schemas/Refusal"}, description: "The latest 10 of the last day, newest first."}
        warnings: {type: array, items: {type: string}}
    AccountKey:
      type: object
      additionalProperties: false
      required: [source, status, plan]
      properties:
        id: {type: string}
        name: {type: string}
        source: {enum: [static, managed, lookup, token]}
        status: {enum: [active, expired, revoked]}
        plan: {type: string, description: "The key's own, before the account's record applies."}
        limits: {type: string}
        rules: {type: string}
        warning: {type: string, description: "Where the key does not get what its account has."}
        own_limits: {type: array, items: {$ref: "#/components/schemas/Limit"}, description: "Those that the account's usage does not show: under another plan, or a rule by key."}
    Refusal:
      type: object
      additionalProperties: false
      required: [at, count, reason, status]
      properties:
        at: {type: string, description: "The time of the last of them."}
        count: {type: integer, description: "The requests in a row that had this cause."}
        reason: {type: string}
        status: {type: integer}
        rule: {type: string}
        limit: {type: string}
        key_id: {type: string}
        detail: {type: string}
    Balance:
      type: object
      additionalProperties: false
      required: [account, meter, added, used, left]
      properties:
        account: {type: string}
        meter: {type: string, description: "plan, or a rule's name."}
        added: {type: number, description: "The sum of the deposits."}
        used: {type: number, description: "Includes the reserves in flight."}
        left: {type: number}
        money: {type: boolean}
    NewDeposit:
      type: object
      additionalProperties: false
      required: [account, amount, id]
      properties:
        account: {type: string}
        rule: {type: string, description: "The plan unless given."}
        amount: {type: [number, string], description: "In the unit of the plan or rule. A negative one corrects."}
        id: {type: [string, integer], description: "Your reference, up to 200 bytes. It counts once for each balance."}
    Deposited:
      type: object
      additionalProperties: false
      required: [account, meter, added, used, left, repeated]
      properties:
        account: {type: string}
        meter: {type: string, description: "plan, or a rule's name."}
        added: {type: number, description: "The sum of the deposits."}
        used: {type: number, description: "Includes the reserves in flight."}
        left: {type: number}
        money: {type: boolean}
        repeated: {type: boolean, description: "The id had been used before, so nothing was added now."}
        warning: {type: string}
    Deposit:
      type: object
      additionalProperties: false
      required: [meter, id, amount, at]
      properties:
        meter: {type: string}
        id: {type: string}
        amount: {type: number}
        at: {type: string}
    Holder:
      type: object
      additionalProperties: false
      required: [name, role]
      properties:
        name: {type: string}
        role: {enum: [read, support, check, admin]}
    TokenName:
      type: object
      additionalProperties: false
      required: [name]
      properties:
        name: {type: string}
    Token:
      type: object
      additionalProperties: false
      required: [name, role, created]
      properties:
        name: {type: string}
        role: {enum: [read, support, check, admin]}
        created: {type: string}
        revoked: {type: string}
        token: {type: string, description: "Only in the answer that made it."}
    AuditEntry:
      type: object
      additionalProperties: false
      required: [id, at, who, action]
      properties:
        id: {type: string}
        at: {type: string}
        who: {type: string, description: "The token's name, or for a reload the replica's host."}
        from: {type: string, description: "The address that the call came from."}
        action: {type: string}
        account: {type: string}
        address: {type: string}
        key_id: {type: string}
        old: {type: [object, array], description: "Absent for something new."}
        new: {type: [object, array], description: "Absent for something that is gone."}
    DetailPage:
      type: object
      additionalProperties: false
      required: [items]
      properties:
        items: {type: array, items: {$ref: "#/components/schemas/Detail"}}
        next: {type: string, description: "Absent on the last page."}
    AccountSummaryPage:
      type: object
      additionalProperties: false
      required: [items]
      properties:
        items: {type: array, items: {$ref: "#/components/schemas/AccountSummary"}}
        next: {type: string, description: "Absent on the last page."}
    BalancePage:
      type: object
      additionalProperties: false
      required: [items]
      properties:
        items: {type: array, items: {$ref: "#/components/schemas/Balance"}}
        next: {type: string, description: "Absent on the last page."}
    DepositPage:
      type: object
      additionalProperties: false
      required: [items]
      properties:
        items: {type: array, items: {$ref: "#/components/schemas/Deposit"}}
        next: {type: string, description: "Absent on the last page."}
    TokenPage:
      type: object
      additionalProperties: false
      required: [items]
      properties:
        items: {type: array, items: {$ref: "#/components/schemas/Token"}}
        next: {type: string, description: "Absent on the last page."}
    AuditPage:
      type: object
      additionalProperties: false
      required: [items]
      properties:
        items: {type: array, items: {$ref: "#/components/schemas/AuditEntry"}}
        next: {type: string, description: "Absent on the last page."}
    DayPage:
      type: object
      additionalProperties: false
      required: [items]
      properties:
        items: {type: array, items: {$ref: "#/components/schemas/Day"}}
        next: {type: string, description: "Absent on the last page."}
    BanPage:
      type: object
      additionalProperties: false
      required: [items]
      properties:
        items: {type: array, items: {$ref: "#/components/schemas/Ban"}}
        next: {type: string, description: "Absent on the last page."}
    KeyPage:
      type: object
      additionalProperties: false
      required: [items]
      properties:
        items: {type: array, items: {$ref: "#/components/schemas/Key"}}
        next: {type: string, description: "Absent on the last page."}
        total: {type: integer, description: "The keys on all pages."}
    RecordPage:
      type: object
      additionalProperties: false
      required: [items]
      properties:
        items: {type: array, items: {$ref: "#/components/schemas/Record"}}
        next: {type: string, description: "Absent on the last page."}
