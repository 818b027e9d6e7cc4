// Package schema has the policy's JSON Schema, for editors. Package plans decides what is valid.
package schema

import _ "embed" // For Policy.

// Policy is the schema, in draft 7.
//
//go:embed policy.schema.json
var Policy []byte
