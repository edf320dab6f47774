// Package konverge holds the deployment's template, which go:embed can reach only from this folder.
package konverge

import _ "embed"

// Template is template.yaml, so that the sandbox can run the very file that is deployed.
//
//go:embed template.yaml
var Template string
