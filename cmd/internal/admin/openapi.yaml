openapi: 3.1.0
info:
  title: plangate admin API
  version: "1"
  license: {name: Apache-2.0, identifier: Apache-2.0}
servers: [{url: "http://127.0.0.1:8080"}]
security: [{token: []}]

paths:
  /v1/openapi.yaml:
    get:
      operationId: getOpenAPI
      summary: This file.
      responses:
        "200": {description: OK, content: {application/yaml: {}}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/policy:
    get:
      operationId: getPolicy
      summary: The policy in force, as it was understood, with no secret.
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/Policy"}}}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/explain:
    post:
      operationId: explain
      summary: How a request would be decided. Charges nothing.
      requestBody: {content: {application/json: {schema: {$ref: "#/components/schemas/Request"}}}}
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/Explanation"}}}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/check:
    post:
      operationId: check
      summary: Decide and charge a request, or one rule for an identity. A refusal is a 200 with allowed false.
      requestBody: {content: {application/json: {schema: {$ref: "#/components/schemas/Check"}}}}
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/Decision"}}}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/settle:
    post:
      operationId: settle
      summary: Settle the ticket of a check.
      requestBody: {content: {application/json: {schema: {$ref: "#/components/schemas/Settlement"}}}}
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/Settled"}}}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/usage:
    get:
      operationId: getUsage
      summary: The limits of an account or an address. Spends and writes nothing.
      parameters: [{$ref: "#/components/parameters/account"}, {$ref: "#/components/parameters/address"}]
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/Usage"}}}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/usage/daily:
    get:
      operationId: listDailyUsage
      summary: Admitted cost by day and account. Needs usage_history in the policy.
      parameters: [{$ref: "#/components/parameters/from"}, {$ref: "#/components/parameters/to"}, {$ref: "#/components/parameters/account"}, {$ref: "#/components/parameters/cursor"}, {$ref: "#/components/parameters/limit"}]
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/DayPage"}}}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/reset:
    post:
      operationId: reset
      summary: Clear a caller's counters.
      requestBody: {content: {application/json: {schema: {$ref: "#/components/schemas/Subject"}}}}
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/Done"}}}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/bans:
    get:
      operationId: listBans
      summary: The bans in force.
      parameters: [{$ref: "#/components/parameters/cursor"}, {$ref: "#/components/parameters/limit"}]
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/BanPage"}}}}
        default: {$ref: "#/components/responses/Problem"}
    post:
      operationId: ban
      summary: Ban a caller on every path that is not exempt.
      requestBody: {content: {application/json: {schema: {$ref: "#/components/schemas/NewBan"}}}}
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/Done"}}}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/bans/lift:
    post:
      operationId: liftBans
      summary: End a caller's bans and backoff.
      requestBody: {content: {application/json: {schema: {$ref: "#/components/schemas/Subject"}}}}
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/Done"}}}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/keys:
    get:
      operationId: listKeys
      summary: Managed keys. A page may be empty before the last.
      parameters: [{$ref: "#/components/parameters/account"}, {$ref: "#/components/parameters/cursor"}, {$ref: "#/components/parameters/limit"}]
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/KeyPage"}}}}
        default: {$ref: "#/components/responses/Problem"}
    post:
      operationId: createKey
      summary: Make a key. Only this answer has it.
      requestBody: {content: {application/json: {schema: {$ref: "#/components/schemas/NewKey"}}}}
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/Key"}}}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/keys/{id}:
    get:
      operationId: getKey
      summary: One managed key.
      parameters: [{$ref: "#/components/parameters/id"}]
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/Key"}}}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/keys/{id}/rotate:
    post:
      operationId: rotateKey
      summary: Make a new key on the same quota, and let the old one expire.
      parameters: [{$ref: "#/components/parameters/id"}]
      requestBody: {content: {application/json: {schema: {$ref: "#/components/schemas/Rotation"}}}}
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/Key"}}}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/keys/{id}/revoke:
    post:
      operationId: revokeKey
      summary: End a key for good.
      parameters: [{$ref: "#/components/parameters/id"}]
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/Key"}}}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/keys/{id}/plan:
    post:
      operationId: setPlan
      summary: Move a key to another plan.
      parameters: [{$ref: "#/components/parameters/id"}]
      requestBody: {content: {application/json: {schema: {$ref: "#/components/schemas/PlanChange"}}}}
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/Key"}}}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/keys/{id}/edit:
    post:
      operationId: editKey
      summary: Change some of a key's fields.
      parameters: [{$ref: "#/components/parameters/id"}]
      requestBody: {content: {application/json: {schema: {$ref: "#/components/schemas/Edit"}}}}
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/Key"}}}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/keys/forget:
    post:
      operationId: forget
      summary: Make every replica ask the lookup again.
      requestBody: {content: {application/json: {schema: {$ref: "#/components/schemas/Forgetting"}}}}
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/Done"}}}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/keys/export:
    get:
      operationId: exportKeys
      summary: Managed keys with their digests.
      parameters: [{$ref: "#/components/parameters/account"}, {$ref: "#/components/parameters/cursor"}, {$ref: "#/components/parameters/limit"}]
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/RecordPage"}}}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/keys/import:
    post:
      operationId: importKeys
      summary: Add up to 2,000 keys, all or none. No existing key is changed.
      requestBody: {content: {application/json: {schema: {$ref: "#/components/schemas/Import"}}}}
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/Imported"}}}}
        default: {$ref: "#/components/responses/Problem"}

components:
  securitySchemes:
    token: {type: http, scheme: bearer, description: The server's PLANGATE_ADMIN_TOKEN.}
  responses:
    Problem:
      description: 400 a bad request, 401 a wrong token, 404 no such key or plan, 409 not possible with this store or policy, 503 the store failed.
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
        shadow: {type: boolean}
        limit: {type: integer}
        used: {type: integer}
        remaining: {type: integer}
        reset: {type: integer, description: "Seconds until more remains."}
    Decision:
      type: object
      additionalProperties: false
      required: [allowed, reason, status, headers, limits]
      properties:
        allowed: {type: boolean}
        reason: {enum: [admitted, exempt, answered, limited, banned, blocked, unauthenticated, bad_request, unavailable]}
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
        banned_for: {type: integer, description: "Seconds."}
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
      required: [until, by_operator]
      properties:
        account: {type: string}
        address: {type: string}
        rule: {type: string, description: "Absent for a ban on every path."}
        until: {type: string}
        by_operator: {type: boolean}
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
    RecordPage:
      type: object
      additionalProperties: false
      required: [items]
      properties:
        items: {type: array, items: {$ref: "#/components/schemas/Record"}}
        next: {type: string, description: "Absent on the last page."}
