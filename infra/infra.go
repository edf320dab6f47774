// Package infra holds the state machine and the templates for other accounts,
// so that the sandbox can run the very files that are deployed.
package infra

import "embed"

// Files is this folder's definitions.
//
//go:embed *.json
var Files embed.FS
